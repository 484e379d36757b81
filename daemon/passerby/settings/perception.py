"""Settings for the camera, the models and tracking."""

import re
from pathlib import Path
from typing import Annotated, Literal, Self, get_args

from pydantic import Field, model_validator

from passerby.settings.base import Fraction, Name, Positive, Section, UserPath
from passerby.vocabulary import Attribute

MAX_SIDE = 8192
RIBBON_CAMERA = re.compile(r"rpicam(?::(\d+))?")


class SourceSettings(Section):
    uri: str = Field(default="0", min_length=1, repr=False)
    command: tuple[str, ...] = Field(default=(), repr=False)
    pixel_format: Literal["bgr24", "rgb24", "gray", "yuv420p"] = "bgr24"
    width: int = Field(default=1280, ge=16, le=MAX_SIDE)
    height: int = Field(default=720, ge=16, le=MAX_SIDE)
    fps: Positive = 30
    rotation: Annotated[int, Field(ge=0, le=270, multiple_of=90)] = 0
    mirror: bool = False
    region: tuple[Fraction, Fraction, Fraction, Fraction] = (0, 0, 1, 1)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        x, y, width, height = self.region
        if min(width, height) < 0.05 or max(x + width, y + height) > 1.0001:
            raise ValueError("region is [x, y, width, height]: inside the frame, and at least 0.05")
        if (self.uri == "pipe") and not self.command:
            raise ValueError('uri = "pipe" needs a command')
        if self.command and "uri" not in self.model_fields_set:
            raise ValueError('a command needs uri = "pipe"')
        ribbon = RIBBON_CAMERA.fullmatch(self.uri)
        if ribbon and self.width % 128:
            raise ValueError("width must be a multiple of 128, or rpicam-vid pads its rows")
        if (ribbon or self.pixel_format == "yuv420p") and (self.width % 2 or self.height % 2):
            raise ValueError("width and height must be even for YUV 4:2:0")
        return self


class DetectorSettings(Section):
    backend: Literal["ssd", "dlib"] = "ssd"
    variant: Literal["fast", "accurate"] = "fast"
    model: str = "default"
    max_rate: float = Field(default=5, ge=0)
    follow_rate: Positive = 15
    min_score: Fraction = 0.5
    max_faces: int = Field(default=50, ge=1, le=1000)
    landmarks: UserPath = Path("/usr/share/dlib/shape_predictor_68_face_landmarks.dat")
    upsample: float = Field(default=1, ge=1, le=4)


class EstimatorSettings(Section):
    backend: Literal["mobilenet", "fisher"] = "mobilenet"
    model: str = "default"
    attributes: tuple[Attribute, ...] = get_args(Attribute)
    min_face_px: int = Field(default=32, ge=12)
    ethnicity: bool = False
    profile_minors: bool = False

    @property
    def published(self) -> frozenset[str]:
        return frozenset([*self.attributes, *["ethnicity"] * self.ethnicity])

    @property
    def computed(self) -> frozenset[str]:
        """Age joins any other trait, since a minor's are withheld."""
        return self.published and self.published | {"age"}


class TrackerSettings(Section):
    grace_s: float = Field(default=1.0, gt=0, le=10)
    static_s: float = Field(default=40, ge=0)


class AttentionSettings(Section):
    field_of_view: float = Field(default=78, ge=10, le=170)
    screen_size_m: tuple[Positive, Positive] = (1.0, 0.6)
    screen_offset_m: tuple[float, float] = (0, -0.35)
    max_yaw: float = Field(default=22, gt=0, le=90)
    max_pitch: float = Field(default=25, gt=0, le=90)


class ZoneSettings(Section):
    name: Name
    polygon: tuple[tuple[Fraction, Fraction], ...] = Field(min_length=3, max_length=100)
    exclude: bool = False
