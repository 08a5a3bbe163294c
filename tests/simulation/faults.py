"""What befalls the machines, at random moments."""

import asyncio


async def break_things(world):
    faults = [
        _crash,
        _crash,
        _stop,
        _stall,
        _forget_keys,
        *[_stall, _stall, _slow_down] * world.setting.is_shared,
    ]
    for _ in range(world.setting.machine_faults):
        await asyncio.sleep(world.random.expovariate(0.12))
        world.random.choice(faults)(world, world.random.choice(world.machines))


def _crash(world, machine):
    machine.crash()


def _stop(world, machine):
    machine.stop()


def _stall(world, machine):
    machine.stall(world.random.uniform(1, 40))


def _slow_down(world, machine):
    machine.slow_down(world.random.uniform(6, 60))


def _forget_keys(world, machine):
    # A platform that restarts also drops the requests that it was working on.
    if not world.requests:
        world.keys.clear()
