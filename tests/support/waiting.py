import asyncio
import inspect


async def eventually(probe, seconds=60):
    """The probe's first true result."""
    async with asyncio.timeout(seconds):
        while True:
            result = probe()
            if result := (await result if inspect.isawaitable(result) else result):
                return result
            await asyncio.sleep(0.05)
