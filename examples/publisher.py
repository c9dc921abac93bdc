"""Publishes each argument as a job. Stops with an error at the first that is not accepted."""

import os
import queue
import sys

import paho.mqtt.client as mqtt
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

HOST = os.environ.get("MQTT_HOST", "localhost")
PORT = int(os.environ.get("MQTT_PORT", "1883"))

# wait_for_publish() returns for a refusal too. Only on_publish is told the reason.
answers: queue.Queue[ReasonCode | None] = queue.Queue()
client = mqtt.Client(CallbackAPIVersion.VERSION2, protocol=mqtt.MQTTv5)
client.on_publish = lambda _client, _data, _id, reason, _: answers.put(reason)
client.on_disconnect = lambda *_: answers.put(None)
client.connect(HOST, PORT)
client.loop_start()
for job in sys.argv[1:]:
    client.publish("jobs/resize", job, qos=1)
    answer = answers.get()
    if answer is None:
        sys.exit(f"{job} may not have arrived: the connection was refused or lost")
    if answer != "Success":  # Such as "Quota exceeded" or "No matching subscribers".
        sys.exit(f"{job} was not accepted: {answer}")
    print("accepted", job)
client.disconnect()
client.loop_stop()
