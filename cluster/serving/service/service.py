"""A recipe with its overrides: what is to be served, before any node is chosen."""

import math
import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from cluster.document import plain_key
from cluster.recipes import secrets
from cluster.recipes.fields import Layout, TransportOptions
from cluster.recipes.recipe import MAX_NODES, Recipe
from cluster.recipes.values import fraction
from cluster.results import Problem, Result
from cluster.serving.engines import identify
from cluster.serving.engines.base import Engine, Weights, size_of
from cluster.serving.runtime import docker
from cluster.serving.service import api_keys, environment, launcher_defaults, typos, wanted_weights
from cluster.serving.service.settings import DEGREES, Settings
from cluster.serving.shell import Command
from cluster.text import counted, listed

EXPERT = "enable_expert_parallel"
SIZE = "size_gib"  # an override of the recipe's geometry, for the memory checks alone
SHARES = ("gpu_memory_utilization", "kv_cache_free_gpu_memory_fraction")
MAX_TYPOS = 10
_RANK_LAUNCHER = re.compile(
    r"\b(torchrun|torch\.distributed\.(run|launch)|deepspeed|accelerate launch)\s"
)


class Parallel(NamedTuple):
    tensor: int
    pipeline: int
    data: int


@dataclass(frozen=True)
class Service:
    recipe: Recipe
    engine: Engine
    image: str
    command: Command
    is_engine: bool
    env: dict[str, str]
    secrets: tuple[str, ...]  # to be kept out of logs
    host: str
    port: int
    parallel: Parallel
    notes: tuple[str, ...]
    steps: tuple[
        str, ...
    ] = ()  # shell commands to run in each container first: its mods and `pre_exec`
    options: TransportOptions = field(default_factory=TransportOptions)
    api_key: str = ""
    wants_key: bool = True
    config: dict[str, object] = field(default_factory=dict)
    mended: tuple[str, ...] = ()  # the flags that were typed with a dash
    # A relaunch takes what ran before, whatever the names point at now.
    pinned_commits: dict[str, str] = field(default_factory=dict)  # by repository
    pinned_image_id: str = ""

    @property
    def nodes(self) -> int:
        """Each has one GPU."""
        return math.prod(self.parallel)

    @property
    def takes_address(self) -> bool:
        """Whether Patchbay can tell the engine where to listen. It edits only a script's last call."""
        called_once = self.is_engine and not self.engine.program.search(
            " ".join(self.command.before.split())
        )
        return called_once and {"host", "port"} <= self.engine.flags.keys()

    @property
    def weights(self) -> list[Weights]:
        return wanted_weights.loaded_by(self.recipe, self.engine, self.command, self.env)

    @property
    def image_source(self) -> str:
        """What to pull if no member holds the image."""
        return launcher_defaults.published_image(self.recipe) or self.image

    @property
    def expert_parallel(self) -> bool:
        return _expert_parallel(self.engine, self.command)

    def is_secret(self, name: str, value: str) -> bool:
        return secrets.holds_secret(name, value) or any(secret in value for secret in self.secrets)

    def with_secrets(self, api_key: str, token: str) -> "Service":
        """Gives it this key unless it has one or is open, and this token for what its ranks say to each other."""
        added = dict.fromkeys(self.engine.own_secrets, token)
        key = (self.api_key or api_key) if self.wants_key else ""
        if key and self.engine.takes_key(self.command):
            added[self.engine.secret_flags["api_key"]] = key
        hidden = [secret for secret in (*added.values(), key) if len(secret) >= secrets.MIN_LENGTH]
        return replace(
            self,
            api_key=key,
            env=self.env | added,
            secrets=tuple(dict.fromkeys([*self.secrets, *hidden])),
        )

    def obstacles(self) -> list[Result]:
        """Why no cluster could launch it as it stands."""
        recipe, command = self.recipe, self.command
        found = [self.engine.refusal(command, self.nodes)]
        found += [
            (f"The recipe needs {need.what}, which Patchbay cannot apply.", need.fix)
            for need in recipe.needs
        ]
        if not recipe.min_nodes <= self.nodes <= (recipe.max_nodes or MAX_NODES):
            limit = (
                f"at least {recipe.min_nodes}"
                if self.nodes < recipe.min_nodes
                else f"at most {recipe.max_nodes or MAX_NODES}"
            )
            summary = (
                f"Its parallel sizes take {counted(self.nodes, 'node')}, but the recipe runs on"
                f" {limit}."
            )
            wanted = (
                recipe.min_nodes if self.nodes < recipe.min_nodes else recipe.max_nodes or MAX_NODES
            )
            fix = (
                f"Give it {counted(wanted, 'node')}: tensor, pipeline and data parallel must"
                " multiply to that."
            )
            found.append((summary, fix))
        for bad in recipe.layouts.bad:
            if _matches(bad, self.parallel, None) and bad.expert in (None, self.expert_parallel):
                summary = (
                    f"The recipe says that this parallel layout does not work. {bad.reason}".strip()
                )
                found.append((summary, "Change tensor_parallel or pipeline_parallel."))
        if self.engine.runner != "docker" and (
            recipe.mods or recipe.pre_exec or recipe.files or recipe.mounts
        ):
            summary = (
                f"{self.engine.label} runs without a container, so it takes no mods, pre_exec,"
                " files or mounts."
            )
            found.append((summary, "Prepare the nodes by hand, and remove those."))
        if not re.fullmatch(r"([!-~]([ -~]*[!-~])?)?", self.api_key):
            summary = (
                "The API key has a character that no request could carry, or a blank at one end."
            )
            found.append((summary, "Use plain letters, digits and punctuation."))
        if self.wants_key and ":" in self.host and not self.takes_address:
            found.append(
                (
                    "The key of a script's engine can be checked only on IPv4.",
                    "Launch with host=0.0.0.0.",
                )
            )
        found += [self._unknown_command(), self._wrong_share()]
        found += [(typo.summary, typo.fix) for typo in self._typos() if typo.is_certain]
        for name in re.findall(
            r"^(?:-[\w.-]+=)?\{([A-Za-z_][\w.-]*)\}$", "\n".join(command.values), re.MULTILINE
        ):
            found.append(
                (
                    f"The command's {{{name}}} has no value.",
                    f"Add `{name}` to `defaults`, or set it at launch.",
                )
            )
        if any(secret in " ".join([*command.argv, *self.steps]) for secret in self.secrets):
            summary = (
                "The command holds a secret, which anyone on the node could read in the list of"
                " processes."
            )
            found.append((summary, "Pass it by a variable in `env`."))
        broken = [
            name
            for name, value in self.env.items()
            if self.is_secret(name, value) and "\n" in value
        ]
        if broken:
            found.append(
                (f"The secret in {listed(broken)} has a line break.", "Write it on one line.")
            )
        return [Result("recipe.launchable", "fail", (), *reason) for reason in found if reason]

    def warnings(self) -> list[str]:
        """Return what looks like a slip in the command, but does not stop a launch."""
        dashes = [
            f"A flag is typed with a dash for its hyphens, and is read as {flag}."
            for flag in self.mended
        ]
        return [
            *dashes,
            *(f"{typo.summary} {typo.fix}" for typo in self._typos() if not typo.is_certain),
        ]

    def _typos(self) -> list[typos.Typo]:
        if not (self.is_engine and self.recipe.command):
            return []
        found = typos.find(self.command, self.engine, self.recipe.model)[:MAX_TYPOS]
        return [typo._replace(summary=secrets.masked(typo.summary, self.secrets)) for typo in found]

    def _wrong_share(self) -> tuple[str, str] | None:
        for key in SHARES:
            word = self.command.word_of(*self.engine.flags.get(key, ()))
            if (
                word
                and not word.source
                and not word.value.startswith("{")
                and fraction(word.value) is None
            ):
                summary = (
                    f"`{key}` is “{word.value[:40]}”, but must be a share above 0 and at most 1."
                )
                return summary, "Write 80% as 0.8."
        return None

    def _unknown_command(self) -> tuple[str, str] | None:
        """A command that shows no engine is run only as written: on one node, and if `runtime` names its engine."""
        if self.is_engine or not self.engine.launches:
            return None
        label, program = self.engine.label, self.command.values[0][:60]
        if not self.recipe.runtime or _RANK_LAUNCHER.search(self.command.text):
            summary = f"The command runs {program}, which is no engine that Patchbay launches."
            fix = "Call vLLM, SGLang, llama.cpp, TensorRT-LLM or DGPP in it."
            return (
                summary,
                (
                    fix
                    if self.recipe.runtime
                    else f"{fix} If it is a script for one of them, set `runtime`."
                ),
            )
        if self.nodes > 1:
            summary = f"The command shows no call of {label} to give each rank's flags to."
            return summary, "Call the engine in the command itself, or use one node."
        return None


def resolve(
    recipe: Recipe,
    overrides: Mapping[str, str] | None = None,
    stored: Mapping[str, str] | None = None,
    transport: str = "",
) -> Service:
    """`stored` are the secrets that the recipe may refer to, and `transport` names the options that apply."""
    overrides, stored = overrides or {}, stored or {}
    for setting, value in overrides.items():
        if stored.keys() & secrets.referred_to(value):
            summary = (
                f"The value of `{setting[:100]}` refers to a stored secret, which only the recipe"
                " may do."
            )
            raise Problem("launch.override", summary, "Edit the recipe to use it.")
    engine, engine_notes = identify(recipe)
    options = next(
        (one for name, one in recipe.transports.items() if name == transport), TransportOptions()
    )
    changes = {"defaults": recipe.defaults | options.defaults, "env": recipe.env | options.env}
    recipe = recipe.model_copy(
        update=changes | {"container": options.container or recipe.container}
    )
    recipe, overrides = _sized(recipe, overrides)
    recipe = recipe.model_copy(
        update={"supply": [*recipe.supply, *launcher_defaults.own_build(recipe)]}
    )
    settings, parallel, notes = _laid_out(recipe, engine, overrides)
    if overrides:
        _refuse_other_code(recipe, engine, settings.command)
    env, env_notes = environment.portable(settings.env, stored)
    if not recipe.container and engine.default_image:
        notes.append(f"No `container` is given; {engine.default_image} is used.")
    published = launcher_defaults.published_image(recipe)
    if published:
        notes.append(
            f"If no member holds {recipe.container}, {published} is pulled under that name."
        )
    notes += [options.note, *docker.asked_for(recipe.executor_config)[1]]
    command, command_notes = (
        engine.tidy(settings.command) if settings.is_engine else (settings.command, [])
    )
    command, env = _secrets_to_env(command, env, engine, stored)
    mods = [
        f"export WORKSPACE_DIR=$PWD; cd {shlex.quote(mod.at)} && bash run.sh" for mod in recipe.mods
    ]
    used = secrets.referred_to(" ".join([command.text, *settings.steps]))
    env = {name: stored[name] for name in used if name in stored} | env
    key = api_keys.given(settings, engine, env, overrides, stored)
    if not key.value:
        env.pop(engine.secret_flags.get("api_key", ""), None)
    return Service(
        recipe=recipe,
        engine=engine,
        image=(recipe.container or engine.default_image) if engine.runner == "docker" else "",
        command=command,
        is_engine=settings.is_engine,
        env=env,
        secrets=(*_secrets(command, settings.values | env, settings.steps), *stored.values()),
        host=settings.effective("host"),
        port=settings.number("port", 65535),
        parallel=parallel,
        notes=tuple(
            dict.fromkeys(
                filter(
                    None,
                    [*recipe.notes, *engine_notes, *env_notes, *notes, *command_notes, key.note],
                )
            )
        ),
        steps=(*mods, *settings.steps),
        options=options,
        api_key=key.value,
        wants_key=key.wanted,
        config=settings.config,
        mended=settings.mended,
    )


def _sized(recipe: Recipe, overrides: Mapping[str, str]) -> tuple[Recipe, dict[str, str]]:
    """Returns the recipe with the size that the overrides give its model, and the other overrides."""
    others = {key: value for key, value in overrides.items() if plain_key(key) != SIZE}
    for text in (value.strip() for key, value in overrides.items() if key not in others):
        if not re.fullmatch(r"[0-9]{1,5}(\.[0-9]{1,9})?", text) or not float(text):
            summary = f"`{SIZE}` is “{text[:40]}”, but must be a number above 0."
            raise Problem(
                "launch.override",
                summary,
                "Give the GiB that the weights take on all ranks together.",
            )
        recipe = recipe.model_copy(
            update={"geometry": recipe.geometry.model_copy(update={SIZE: float(text)})}
        )
    return recipe, others


def _laid_out(
    recipe: Recipe, engine: Engine, overrides: Mapping[str, str]
) -> tuple[Settings, Parallel, list[str]]:
    """With the defaults of the recipe's good layout of those sizes, if it has one."""
    settings = Settings(recipe, engine, overrides)
    parallel = Parallel(*(settings.number(key, MAX_NODES) for key in DEGREES))
    unsized = recipe.min_nodes > 1 == math.prod(parallel) and not settings.names_a_degree
    if unsized:
        parallel = Parallel(recipe.min_nodes, 1, 1)
    good = next((one for one in recipe.layouts.good if _matches(one, parallel, 1)), None)
    if good:
        if good.defaults:
            tuned = recipe.model_copy(update={"defaults": recipe.defaults | good.defaults})
            settings = Settings(tuned, engine, overrides)
        if good.expert and EXPERT in engine.switches and EXPERT not in map(plain_key, overrides):
            settings.force(EXPERT, "true")
    if not unsized:
        return settings, parallel, settings.notes
    settings.force("tensor_parallel", str(recipe.min_nodes))
    note = f"No parallel size is given; tensor_parallel is {recipe.min_nodes}, as `min_nodes`."
    return settings, parallel, [*settings.notes, note]


def _refuse_other_code(recipe: Recipe, engine: Engine, command: Command) -> None:
    """A model's repository is code too, once the engine is told to trust it."""
    if command.get("--trust-remote-code", "--trust_remote_code") is None:
        return
    written = Settings(recipe, engine, {}).command
    approved = {one.model: one.revision for one in recipe.extra_weights}.items()
    known = {
        *approved,
        *((one.name, one.revision) for one in engine.weights(written, recipe.model)),
    }
    for layout in recipe.layouts.good:
        laid_out = Settings(
            recipe.model_copy(update={"defaults": recipe.defaults | layout.defaults}), engine, {}
        )
        known |= {
            (one.name, one.revision) for one in engine.weights(laid_out.command, recipe.model)
        }
    others = [
        one.name
        for one in engine.weights(command, recipe.model)
        if (one.name, one.revision) not in known
    ]
    if others:
        summary = (
            f"The recipe trusts a model's own code, and this version of {others[0][:200]} was not"
            " approved with it."
        )
        raise Problem("launch.override", summary, "Edit the recipe to use it.")


def _matches(layout: Layout, parallel: Parallel, absent: int | None) -> bool:
    sizes = (size or absent for size in (layout.tensor, layout.pipeline, layout.data))
    return all(size in (None, actual) for size, actual in zip(sizes, parallel, strict=True))


def _expert_parallel(engine: Engine, command: Command) -> bool:
    size = size_of(
        command, *engine.flags.get("ep_size", ()), *engine.flags.get("expert_parallel", ())
    )
    return size > 1 or command.get(*engine.switches.get(EXPERT, ())) is not None


def _secrets_to_env(
    command: Command, env: dict[str, str], engine: Engine, stored: Mapping[str, str]
) -> tuple[Command, dict[str, str]]:
    """Anyone on a node can read a command line; only root and Docker's users can read a container's environment."""
    for key, variable in engine.secret_flags.items():
        word = command.word_of(*engine.flags[key])
        if word:
            named = (
                secrets.REFERENCE.fullmatch(word.value)
                if word.source or word.value.startswith("${")
                else None
            )
            if named or not word.source:
                name = named[1] or named[2] if named else ""
                value = env.get(name) or stored.get(name, "") if named else word.value
                command, env = (
                    command.without(*engine.flags[key]),
                    env | ({variable: value} if value else {}),
                )
    return command, env


def _secrets(command: Command, values: Mapping[str, str], steps: list[str]) -> tuple[str, ...]:
    found = [value for name, value in values.items() if secrets.is_secret(name)]
    found += secrets.found_in(" ".join([command.text, *steps, *values.values()]))
    for name, value in re.findall(
        r"""(?<![\w-])(--[\w-]+(?=[ =])|\w+(?==))[ =]['"]?([^\s'"$-][^\s'"]*)""", command.text
    ):
        if secrets.is_secret(name):
            found.append(value)
    return tuple(
        dict.fromkeys(
            value for value in found if len(value) >= secrets.MIN_LENGTH and value[0] != "$"
        )
    )
