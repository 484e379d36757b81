import json
from datetime import UTC, datetime

import zmq

feed = zmq.Context().socket(zmq.SUB)
feed.conflate = True  # keep only the newest message
feed.connect("tcp://127.0.0.1:5577")
feed.subscribe("audience ")
while audience := json.loads(feed.recv().partition(b" ")[2]):
    if (datetime.now(UTC) - datetime.fromisoformat(audience["time"])).total_seconds() < 2:  # fresh
        print(audience["count"], [track["profile"] for track in audience["tracks"]], flush=True)
