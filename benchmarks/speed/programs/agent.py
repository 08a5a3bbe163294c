"""An HTTP agent that repeats the question. Argument: the seconds that it takes."""

import asyncio
import json
import sys

from aiohttp import web


async def main(seconds: float) -> None:
    async def answer(request: web.Request) -> web.Response:
        turn = await request.json()
        if seconds:
            await asyncio.sleep(seconds)
        line = json.dumps({"type": "text", "text": f"You asked: {turn['message']['text']}"})
        return web.Response(text=f"{line}\n", content_type="application/x-ndjson")

    app = web.Application()
    app.router.add_post("/turn", answer)
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    print(f"ready http://127.0.0.1:{runner.addresses[0][1]}/turn", flush=True)
    await asyncio.Future()


if __name__ == "__main__":
    asyncio.run(main(float(sys.argv[1])))
