"""Does jobs one at a time with paho, and answers for each once it is over."""

import os
import queue
import traceback

import paho.mqtt.client as mqtt
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

HOST = os.environ.get("MQTT_HOST", "localhost")
PORT = int(os.environ.get("MQTT_PORT", "1883"))
KEEP_ALIVE = 60


def handle(job: mqtt.MQTTMessage) -> None:
    """Your work goes here. Raise an exception to have the job retried."""
    print("working on", job.payload.decode(), flush=True)


def subscribe(client: mqtt.Client, *_: object) -> None:
    explicit = Properties(PacketTypes.SUBSCRIBE)  # type: ignore[no-untyped-call]
    explicit.UserProperty = ("divvy-ack", "explicit")
    client.subscribe("$share/workers/jobs/#", qos=1, properties=explicit)


def main() -> None:
    jobs: queue.Queue[mqtt.MQTTMessage] = queue.Queue()
    client = mqtt.Client(CallbackAPIVersion.VERSION2, protocol=mqtt.MQTTv5)
    client.on_connect = subscribe
    client.on_subscribe = lambda _client, _data, _id, reasons, _: print(reasons[0], flush=True)
    client.on_message = lambda _client, _data, job: jobs.put(job)
    client.connect(HOST, PORT, KEEP_ALIVE)
    client.loop_start()  # paho's own thread pings and reconnects while this one works.
    while True:
        job = jobs.get()
        try:
            handle(job)
            answer = "done"
        except Exception:  # noqa: BLE001
            traceback.print_exc()
            answer = "retry"
        if token := dict(getattr(job.properties, "UserProperty", [])).get("divvy-job"):
            client.publish(f"$job/{token}/{answer}", qos=1)


if __name__ == "__main__":
    main()
