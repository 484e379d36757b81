"""The words that settings, messages and reports share."""

from typing import Literal

Attribute = Literal["gender", "age", "smile", "eyewear", "eyes", "beard", "moustache"]
Gender = Literal["female", "male"]
Eyes = Literal["open", "partial", "closed"]
Ethnicity = Literal["white", "black", "asian", "indian", "other"]
AdultGroup = Literal["young_adult", "adult", "senior"]
AgeGroup = Literal["infant", "child", AdultGroup]
CameraFault = Literal["missing", "disconnected", "stalled", "frozen", "covered", "dark", "resized"]
CameraState = Literal["ok", "starting", "stopped", CameraFault]
EndReason = Literal["left", "static", CameraState]
