"""Start the Home Assistant app: turn its options into those of `wattsplit home-assistant`."""

import json
import os
import sys
from pathlib import Path

API, PROXY, PORT = "ws://supervisor/core/websocket", "172.30.32.2", 8099


def arguments(data: Path, api: str = API, proxy: str = PROXY, port: int = PORT) -> list[str]:
    options = json.loads((data / "options.json").read_text("utf-8"))
    common = ["home-assistant", f"--url={api}", f"--state={data / 'state'}"]
    if options["remove_statistics"]:
        return [*common, "--remove"]
    return [
        *common,
        f"--page={port}",
        f"--ingress={proxy}",
        *(["--dashboard"] if options["add_to_dashboard"] else []),
        *(f"--sensor={sensor}" for sensor in options["grid_sensors"]),
        *([f"--price={options['price']}"] if "price" in options else []),
    ]


if __name__ == "__main__":
    os.environ["WATTSPLIT_HA_TOKEN"] = os.environ["SUPERVISOR_TOKEN"]
    os.execv(sys.executable, [sys.executable, "-m", "wattsplit", *arguments(Path("/data"))])
