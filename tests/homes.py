"""An empty home folder, in which commands run as its user would type them."""

import json
import os
import signal
import subprocess

from appliance.client.own_instance import OwnInstance
from tests.harness import NO_SISTER_SITES, eventually, free_port


class Home:
    def __init__(self, folder, program):
        folder.mkdir()
        self.folder, self.program, self.port = folder, program, free_port()
        self.data = folder / ".local/share/musespace"
        self.identity = folder / ".config/musespace/identity.json"
        self.instance = OwnInstance(f"http://127.0.0.1:{self.port}", str(self.data))
        self.env = {"HOME": str(folder), "XDG_CACHE_HOME": str(folder.parent / "cache"), "PATH": os.devnull}
        self.first_run = {
            "APPLIANCE_LISTEN": f"127.0.0.1:{self.port}",
            "APPLIANCE_EMBEDDINGS": "off",
            **NO_SISTER_SITES,
        }

    def start(self, command, env=None, **options):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        options = {"cwd": self.folder, "env": self.env | (env or {}), "text": True} | options
        return subprocess.Popen(command, **pipes, **options)

    def finish(self, process, input="", exits=0):
        """What it printed, on both streams."""
        printed = "".join(process.communicate(input, timeout=180))
        assert process.returncode == exits and "Traceback" not in printed, printed
        return printed

    def run(self, *words, input="", exits=0, **options):
        return self.finish(self.start([*self.program, *map(str, words)], **options), input, exits)

    def setup(self, *words, env=None, **options):
        return self.run("setup", *words, env=self.first_run | (env or {}), **options)

    def hook(self, name, **fields):
        """Fire an event as Claude Code does, with the command in its settings."""
        ((hook,),) = (group["hooks"] for group in self.json(".claude/settings.json")["hooks"][name])
        event = json.dumps({"hook_event_name": name, **fields}, default=str)
        return self.finish(self.start(hook["command"], shell=True), event)

    def json(self, file):
        return json.loads((self.folder / file).read_text())

    @property
    def pid(self):
        return int(self.data.with_suffix(".pid").read_text())

    def kill(self):
        os.kill(self.pid, signal.SIGKILL)
        eventually(lambda: not self.instance.stop())

    def stop(self):
        if self.data.with_suffix(".pid").exists():
            self.instance.stop()
