"""The Dockerfile and the compose file, followed step by step without a Docker engine.

The base image is a clean Debian tree. As in Docker, a step adds a layer of an overlay, and a
container has its own top layer, processes, host name and network namespace. It takes root.
"""

import hashlib
import json
import os
import re
import shlex
import shutil
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from string import Template

import psutil
from standalone import ROOT, kill_tree, wait_for

LAYERS = (ROOT / ".servers/layers").resolve()
COMPOSE = ROOT / ".servers/compose/bin/docker-compose"
BASE_PATH = "/usr/local/bin:/usr/local/sbin:/usr/sbin:/usr/bin:/sbin:/bin"


@dataclass(frozen=True)
class Image:
    layers: tuple[Path, ...]  # the newest first
    env: dict[str, str]
    user: str = "root"
    workdir: str = "/"

    def command(self, folder, arguments, mounts, env, hostname="build"):
        """Its changes go to `folder`/top. The shell stays as the first process, like `init`."""
        root, top, work = (folder / name for name in ("root", "top", "work"))
        for place in (root, top, work):
            place.mkdir(parents=True, exist_ok=True)
        options = f"lowerdir={':'.join(map(str, self.layers))},upperdir={top},workdir={work}"
        steps = [
            ["hostname", hostname],
            ["mount", "-t", "overlay", "-o", options, "overlay", root],
            ["mount", "-t", "proc", "proc", root / "proc"],
            ["mount", "-t", "tmpfs", "tmpfs", root / "dev/shm"],
            ["mkdir", "-p", f"{root}{self.workdir}"],
        ]
        for inside, outside in mounts.items():
            steps += [["touch", f"{root}{inside}"], ["mount", "--bind", outside, f"{root}{inside}"]]
        home = "/root" if self.user == "root" else f"/home/{self.user}"
        variables = {"HOME": home, "HOSTNAME": hostname, **self.env, **env}
        user = f"--reuid={self.user}", f"--regid={self.user}", "--init-groups", "--no-new-privs"
        enter = "chroot", root, "setpriv", *user, "env", "-i", f"--chdir={self.workdir}"
        steps.append([*enter, *map("=".join, variables.items()), *arguments])
        script = " && ".join(shlex.join(map(str, step)) for step in steps) + "; exit $?"
        return ["unshare", "--mount", "--uts", "--pid", "--kill-child", "sh", "-c", script]


def _layer(key, fill):
    """Made once for each key, by a function that fills its folder's `top`."""
    layer = LAYERS / hashlib.sha256(repr(key).encode()).hexdigest()[:12]
    if not layer.exists():
        LAYERS.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=LAYERS) as folder:
            fill(Path(folder))
            Path(folder, "top").rename(layer)
    return layer


def _base(name):
    """Debian's own Python stands in for the one that the official image compiles."""
    suite = re.fullmatch(r"python:[\d.]+-slim-(\w+)", name)[1]

    def fill(folder):
        subprocess.run(["debootstrap", "--variant=minbase", suite, folder / "top"], check=True)

    debian = Image((_layer(suite, fill),), {"PATH": BASE_PATH, "LANG": "C.UTF-8"})
    return _run(
        debian,
        "apt-get update && apt-get install -y --no-install-recommends python3-venv "
        "ca-certificates && ln -s /usr/bin/python3 /usr/local/bin/python",
    )


def _run(image, script):
    mounts, env = {"/etc/resolv.conf": "/etc/resolv.conf"}, {}
    if "PIP_CERT" in os.environ:  # A mirror's certificate, for the build alone.
        mounts["/run/pip.crt"], env["PIP_CERT"] = os.environ["PIP_CERT"], "/run/pip.crt"

    def fill(folder):
        subprocess.run(image.command(folder, ["sh", "-c", script], mounts, env), check=True)

    return replace(image, layers=(_layer((image, script), fill), *image.layers))


def _copy(image, *names):
    *sources, target = names
    ignored = (ROOT / ".dockerignore").read_text().split()
    assert all(f"!{source}" in ignored for source in sources), f"{sources} are not in the context"
    files = {}
    for source in (ROOT / name for name in sources):
        if source.is_file():
            files[Path(target, source.name) if target.endswith("/") else Path(target)] = source
        for file in sorted(source.rglob("*")):
            if file.is_file() and "__pycache__" not in file.parts:
                files[target / file.relative_to(source)] = file

    def fill(folder):
        for name, file in files.items():
            copy = folder / "top" / (image.workdir / name).relative_to("/")
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file, copy)

    key = image, [(name, file.read_bytes()) for name, file in files.items()]
    return replace(image, layers=(_layer(key, fill), *image.layers))


@cache
def build(target):
    """A stage of the Dockerfile. An instruction that this does not know is an error."""
    text = re.sub(r"(?m)^\s*#.*\n", "", (ROOT / "Dockerfile").read_text()).replace("\\\n", "")
    stages = {
        name: (parent, steps)
        for parent, name, steps in re.findall(r"(?ms)^FROM (\S+) AS (\S+)$(.*?)(?=^FROM|\Z)", text)
    }
    parent, steps = stages[target]
    image = build(parent) if parent in stages else _base(parent)
    for instruction, rest in re.findall(r"(?m)^(\S+) (.*)", steps):
        match instruction:
            case "RUN":
                image = _run(image, rest)
            case "COPY":
                image = _copy(image, *rest.split())
            case "ENV":
                pairs = shlex.split(Template(rest).substitute(image.env))
                image = replace(image, env=image.env | dict(p.split("=", 1) for p in pairs))
            case "USER":
                image = replace(image, user=rest)
            case "WORKDIR":
                image = replace(image, workdir=os.path.join(image.workdir, rest))
            case _:
                raise NotImplementedError(instruction)
    return image


def services():
    """As compose itself reads them, with every profile. It leaves `$$` for a dollar sign."""
    command = COMPOSE, "--profile", "*", "config", "--format", "json"
    printed = subprocess.check_output(command, cwd=ROOT, text=True)
    return json.loads(printed.replace("$$", "$"))["services"]


class Project:
    """The containers share a bridge that leads nowhere else, and the named volumes."""

    def __init__(self, folder, stack):
        self.folder, self._stack, self._services = folder, stack, services()
        self.processes, self._networks = {}, {}
        self._hosts = folder / "hosts"
        self._hosts.write_text("127.0.0.1 localhost\n")
        self._switch = self._namespace("switch")
        self._ip(self._switch, "link add hub up type bridge")

    def _namespace(self, name):
        name = f"spark-embed-{os.getpid()}-{name}"
        subprocess.run(["ip", "netns", "add", name], check=True)
        self._stack.callback(subprocess.run, ["ip", "netns", "delete", name])
        self._ip(name, "link set lo up")
        return name

    def _ip(self, namespace, command):
        subprocess.run(["ip", "-netns", namespace, *command.split()], check=True)

    def _connect(self, host):
        own, number = self._namespace(host), len(self._networks) + 2
        pair = f"type veth peer name eth0 netns {own}"
        self._ip(self._switch, f"link add v{number} up master hub {pair}")
        self._ip(own, f"address add 172.18.0.{number}/24 dev eth0")
        self._ip(own, "link set eth0 up")
        with self._hosts.open("a") as hosts:
            hosts.write(f"172.18.0.{number} {host}\n")
        self._networks[host] = own

    def _volume(self, image, source, target):
        """A new volume gets the owner that its folder has in the image."""
        if not (volume := self.folder / source).exists():
            model = next(path for at in image.layers if (path := Path(f"{at}{target}")).exists())
            subprocess.run(["cp", "--archive", model, volume], check=True)
        return volume

    def _command(self, name, host, arguments):
        service = self._services[name]
        image = build(service["build"]["target"])
        mounts = {"/etc/hosts": self._hosts}
        for volume in service["volumes"]:
            mounts[volume["target"]] = self._volume(image, volume["source"], volume["target"])
        folder = Path(tempfile.mkdtemp(prefix=f"{host}-", dir=self.folder))
        command = image.command(folder, arguments, mounts, service.get("environment", {}), host)
        return ["ip", "netns", "exec", self._networks[host], *command]

    def _hostnames(self, name):
        service = self._services[name]
        numbers = range(service.get("deploy", {}).get("replicas", 1))
        return [service.get("hostname", f"{name}-{number}") for number in numbers]

    def execute(self, name, *arguments):
        """In the network and on the volumes of a service's first container."""
        command = self._command(name, self._hostnames(name)[0], arguments)
        return subprocess.run(command, capture_output=True, text=True)

    def up(self, name):
        """Start a service after those that it depends on, and wait until it is healthy."""
        service = self._services[name]
        if name in self.processes:
            return
        for needed in service.get("depends_on", ()):
            self.up(needed)
        for host in self._hostnames(name):
            self._connect(host)
            with (self.folder / f"{host}.log").open("w") as log:
                command = self._command(name, host, service["command"])
                process = psutil.Popen(command, stdout=log, stderr=log)
            self._stack.callback(process.wait)
            self._stack.callback(kill_tree, process)
            self.processes.setdefault(name, []).append(process)
        if check := service.get("healthcheck"):
            kind, *test = check["test"]
            assert kind == "CMD"
            wait_for(lambda: time.sleep(1) or self.execute(name, *test).returncode == 0)

    def log(self, name):
        return "".join((self.folder / f"{host}.log").read_text() for host in self._hostnames(name))


@contextmanager
def project(folder):
    with ExitStack() as stack:
        yield Project(folder, stack)
