"""What befalls the machines, at random moments."""

import asyncio

from tests.simulation.machines import Machine


async def break_things(world):
    faults = [
        _crash,
        _crash,
        _stop,
        _stall,
        _forget_keys,
        *[_stall, _stall, _slow_down] * world.is_shared,
    ]
    for _ in range(world.random.randrange(8)):
        await asyncio.sleep(world.random.expovariate(0.15))
        await world.random.choice(faults)(world, world.random.choice(world.machines))


async def _crash(world, machine):
    machine.crash()
    await _restart(world, machine)


async def _stop(world, machine):
    began = world.clock.now()
    machine.stop()
    await machine.serving
    world.shutdowns.append((began, world.clock.now()))
    machine.switch_off()
    await _restart(world, machine)


async def _stall(world, machine):
    machine.stall(world.random.uniform(1, 40))


async def _slow_down(world, machine):
    machine.slow_down(world.random.uniform(6, 60))


async def _forget_keys(world, machine):
    # A platform that restarts also drops the requests that it was working on.
    if not world.requests:
        world.keys.clear()


async def _restart(world, machine):
    await asyncio.wait([machine.serving])
    await asyncio.sleep(world.random.choice([0, 0, 5, 20]))
    world.machines[world.machines.index(machine)] = Machine(world, machine.is_always_slow)
