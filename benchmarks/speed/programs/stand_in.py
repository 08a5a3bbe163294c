"""The Mattermost stand-in. Arguments: the names of its bots. Ann is its one person."""

import asyncio
import json
import sys

from threadwise.testing.servers.mattermost import MattermostStandIn


async def main(bots: list[str]) -> None:
    async with MattermostStandIn() as server:
        users = [server.add_user(name, bot=name in bots) for name in ("ann", *bots)]
        logins = {user.username: {"id": user.id, "token": user.token} for user in users}
        facts = {"url": server.url, "team_id": server.team_id, "users": logins}
        print("ready", json.dumps(facts), flush=True)
        await asyncio.Future()


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1:]))
