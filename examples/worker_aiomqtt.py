"""Does jobs one at a time with aiomqtt, and answers for each once it is over."""

import asyncio
import os
import traceback

import aiomqtt
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

HOST = os.environ.get("MQTT_HOST", "localhost")
PORT = int(os.environ.get("MQTT_PORT", "1883"))


async def handle(job: aiomqtt.Message) -> None:
    """Your work goes here. Raise an exception to have the job retried."""
    print("working on", job.payload.decode(), flush=True)


async def work_until_disconnected() -> None:
    async with aiomqtt.Client(HOST, PORT, protocol=aiomqtt.ProtocolVersion.V5) as client:
        explicit = Properties(PacketTypes.SUBSCRIBE)  # type: ignore[no-untyped-call]
        explicit.UserProperty = ("divvy-ack", "explicit")
        await client.subscribe("$share/workers/jobs/#", qos=1, properties=explicit)
        async for job in client.messages:
            try:
                await handle(job)
                answer = "done"
            except Exception:  # noqa: BLE001
                traceback.print_exc()
                answer = "retry"
            if token := dict(getattr(job.properties, "UserProperty", [])).get("divvy-job"):
                await client.publish(f"$job/{token}/{answer}", qos=1)


async def main() -> None:
    while True:
        try:
            await work_until_disconnected()
        except aiomqtt.MqttError:
            traceback.print_exc()
            await asyncio.sleep(1)


if __name__ == "__main__":
    asyncio.run(main())
