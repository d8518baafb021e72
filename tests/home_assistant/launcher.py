"""Run a real Home Assistant for the tests, under its own Python: launcher.py FOLDER PORT.

`hass` would listen on every interface, and reach for the network. This loads only the integrations
that wattsplit meets, listens on loopback, prints its tokens, and ends with its standard input.
Commands named `test/...` do what else only time, or a user at the screen, could.
"""

import asyncio
import json
import os
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

from homeassistant import bootstrap, config_entries, core, loader
from homeassistant.components import websocket_api
from homeassistant.components.http.config import async_get_and_load_store
from homeassistant.components.network import util as network
from homeassistant.components.recorder import get_instance
from homeassistant.components.recorder import websocket_api as recorder_api
from homeassistant.components.recorder.db_schema import States, StatisticsShortTerm
from homeassistant.components.recorder.tasks import RecorderTask, StatisticsTask
from homeassistant.core_config import async_process_ha_core_config
from homeassistant.helpers import recorder
from homeassistant.setup import async_setup_component

INTEGRATIONS = "homeassistant http auth api websocket_api recorder sensor history energy"


async def place(hass, **settings):
    await hass.config.async_update(**settings)


async def states(hass, entity, attributes, rows):
    """Record states of the past. Only the last takes the usual way, which is slow."""
    *earlier, (time, state) = rows
    hass.states.async_set(entity, state, attributes, force_update=True, timestamp=time)
    await asyncio.sleep(0)

    class Insert(RecorderTask):
        def run(self, instance):
            with instance.get_session() as session, session.begin():
                id = instance.states_meta_manager.get(entity, session, True)
                for first in range(0, len(earlier), 10_000):
                    some = earlier[first : first + 10_000]
                    own = [{"metadata_id": id, "last_updated_ts": t, "state": s} for t, s in some]
                    session.execute(States.__table__.insert(), own)
                instance.states_manager.load_from_db(session)

    get_instance(hass).queue_task(Insert())


async def purge(hass, entity):
    await hass.services.async_call("recorder", "purge_entities", {"entity_id": entity}, True)


async def five_minutes(hass, metadata, rows):
    rows = [{"start": datetime.fromtimestamp(time, UTC), "sum": kwh} for time, kwh in rows]
    get_instance(hass).async_import_statistics(metadata, rows, StatisticsShortTerm)


async def compile_statistics(hass):
    """Do what happens every five minutes, for the five that are running."""
    now = datetime.now(UTC)
    start = now.replace(minute=now.minute // 5 * 5, second=0, microsecond=0)
    get_instance(hass).queue_task(StatisticsTask(start, False))


async def backup(hass, running):
    """Hold the database as a backup does, and give up on it sooner than after the usual 10 s."""
    recorder_api.CLEAR_STATISTICS_TIME_OUT = 0.2 if running else 10
    if running:
        await get_instance(hass).lock_database()
    else:
        get_instance(hass).unlock_database()


async def mqtt(hass, port, automation):
    """Connect to a broker, and load one automation."""
    Path(hass.config.path("configuration.yaml")).touch()
    assert await async_setup_component(hass, "mqtt", {})
    flow = await hass.config_entries.flow.async_init("mqtt", context={"source": "user"})
    more = {"set_client_cert": False, "set_ca_cert": "off"}
    answers = {"broker": "127.0.0.1", "port": port, "other_settings": more}
    done = await hass.config_entries.flow.async_configure(flow["flow_id"], answers)
    assert done["result"].state is config_entries.ConfigEntryState.LOADED, done
    assert await async_setup_component(hass, "automation", {"automation": [automation]})


def offer(hass, work):
    async def handle(hass, connection, message):
        await work(hass, **message["with"])
        connection.send_result(message["id"])

    schema = {"type": f"test/{work.__name__}", "with": dict}
    command = websocket_api.websocket_command(schema)(websocket_api.async_response(handle))
    websocket_api.async_register_command(hass, command)


async def token_of(hass, group):
    user = await hass.auth.async_create_user(group, group_ids=[group])
    refresh = await hass.auth.async_create_refresh_token(
        user,
        client_name="tests",
        token_type="long_lived_access_token",
        access_token_expiration=timedelta(days=1),
    )
    return hass.auth.async_create_access_token(refresh)


async def main(folder, port):
    # The address must be in the store: one in the configuration is dropped after five minutes.
    (folder / ".storage").mkdir(parents=True, exist_ok=True)
    address = {"server_host": ["127.0.0.1"], "server_port": port}
    (folder / ".storage/http").write_text(
        json.dumps({"version": 1, "key": "http", "data": address})
    )
    network.async_get_source_ip = lambda target: "127.0.0.1"  # else it opens a socket to find out

    hass = core.HomeAssistant(str(folder))
    hass.config.skip_pip = True
    loader.async_setup(hass)
    hass.config_entries = config_entries.ConfigEntries(hass, {})
    assert await bootstrap.async_load_base_functionality(hass)
    await async_process_ha_core_config(hass, {})
    assert (await async_get_and_load_store(hass)).stable["server_host"] == ["127.0.0.1"]
    recorder.async_initialize_recorder(hass)
    for name in INTEGRATIONS.split():
        assert await async_setup_component(hass, name, {"recorder": {"commit_interval": 1}}), name
    for work in (states, purge, five_minutes, compile_statistics, backup, mqtt, place):
        offer(hass, work)
    await hass.async_start()
    await get_instance(hass).async_db_ready

    if not (tokens := folder / "tokens.json").exists():
        groups = ("system-admin", "system-users")
        tokens.write_text(json.dumps([await token_of(hass, group) for group in groups]))
    os.write(1, tokens.read_bytes() + b"\n")
    await asyncio.to_thread(sys.stdin.read)
    await hass.async_stop()


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1]), int(sys.argv[2])))
