"""Does jobs one at a time, and acknowledges each once it is done."""

import os
import queue
import time
import traceback

import paho.mqtt.client as mqtt
from paho.mqtt.enums import CallbackAPIVersion

HOST = os.environ.get("MQTT_HOST", "localhost")
PORT = int(os.environ.get("MQTT_PORT", "1883"))
KEEP_ALIVE = 60


def handle(job: mqtt.MQTTMessage) -> None:
    """Your work goes here. Raise an exception to have the job retried."""
    print("working on", job.payload.decode(), flush=True)


def work_until_disconnected() -> None:
    # A packet id means something on one connection only. With a new client for each
    # connection, a late acknowledgement cannot be taken for that of another job.
    client = mqtt.Client(
        CallbackAPIVersion.VERSION2,
        protocol=mqtt.MQTTv5,
        manual_ack=True,
        reconnect_on_failure=False,
    )
    jobs: queue.Queue[mqtt.MQTTMessage | None] = queue.Queue()
    client.on_subscribe = lambda _client, _data, _id, reasons, _: print(reasons[0], flush=True)
    client.on_message = lambda _client, _data, job: jobs.put(job)
    client.on_disconnect = lambda *_: jobs.put(None)
    client.connect(HOST, PORT, KEEP_ALIVE)
    client.subscribe("$share/workers/jobs/#", qos=1)
    client.loop_start()  # paho's own thread sends pings while this one works.
    try:
        while (job := jobs.get()) and client.socket():
            handle(job)
            client.ack(job.mid, job.qos)
        raise ConnectionError("the connection was refused or lost")
    finally:
        # Closing without DISCONNECT gives the jobs back, and counts the failed attempt.
        client.loop_stop()
        if socket := client.socket():
            socket.close()


def main() -> None:
    while True:
        try:
            work_until_disconnected()
        except Exception:  # noqa: BLE001
            traceback.print_exc()
            time.sleep(1)


if __name__ == "__main__":
    main()
