"""Running a rule on a stopped instance's database, with no authority involved."""

import asyncio

from appliance.config import settings_file
from appliance.config.datadir import DataDir
from appliance.server.instance import opened
from appliance.storage.database import Database


def write(folder, rule, *args):
    async def run():
        data = DataDir(folder)
        async with opened(data, settings_file.load(data)) as services:
            return await services[Database].write(rule, *args)

    return asyncio.run(run())
