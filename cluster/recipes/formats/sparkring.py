"""Reads the JSON recipes of SparkRing, another project that serves models on rings.

They have no command, and keep the image and the environment in other files of the repository.
"""

import re
from typing import Any

from cluster.document import Document, Malformed, read_document
from cluster.recipes.formats import sparkring_flags as flags
from cluster.recipes.values import Referred, as_list, part_of
from cluster.results import Problem
from cluster.text import listed

Json = dict[str, Any]

REPOSITORY = "https://github.com/FujitsuPolycom/sparkring"
SCHEMAS = (
    "sparkring-recipe/v1",
    "sparkring-sparkcache-composition/v1",
    "sparkring-serving-profile/v1",
)
READ = (
    "schema",
    "recipe_id",
    "status",
    "title",
    "hardware",
    "topology",
    "transport",
    "model",
    "draft_model",
    "runtime",
    "serving",
    "serving_common",
    "served_model_name",
    "profiles",
    "preferred_profile",
    "vllm_args",
    "environment",
    "base_recipe",
    "sparkcache",
    "release",
)
_FROM_THERE = "Import it from SparkRing's repository"


def is_sparkring(document: Document) -> bool:
    return str(document.data.get("schema")).lower().startswith("sparkring-")


def read(document: Document, referred: Referred) -> Json | None:
    if not is_sparkring(document):
        return None
    data = _pointed_at(document.data, referred)
    needs: list[Json] = []
    notes = []
    if data.get("schema") not in SCHEMAS:
        notes.append(f"The schema {str(data.get('schema'))[:80]} is unknown.")
    base = data.get("base_recipe")
    base_settings = _json(base, referred)
    if base_settings:
        data = _merged(base_settings, data)
    elif base:
        needs.append(_need(f"the settings of {base}", f"{_FROM_THERE}, or add them"))
    model, runtime, drafter = (part_of(data, key) for key in ("model", "runtime", "draft_model"))
    if not model.get("repository"):
        fix = "Choose a recipe, a composition, or a profile's config.json."
        raise Malformed(
            "this SparkRing file names no `model.repository`", document.line_of("model") or 1, fix
        )
    serving = _serving(data, notes)
    engine = "sglang" if runtime.get("engine") == "sglang" else "vllm"
    line = _command(data, engine, serving)
    env = _environment(data, referred, needs)
    image = _image(data, referred, needs)
    cache = part_of(data, "sparkcache")
    if cache:
        what = (
            f"SparkCache ({cache.get('kv_connector', 'its connector')}) in the image,"
            " and a folder for it on each node"
        )
        needs.append(_need(what, "Add its --kv-transfer-config and a mount,"))
    if line.left_out:
        notes.append(
            "No flag is known for these serving fields, so they are left out:"
            f" {listed(line.left_out)}."
        )
    launcher = runtime.get("launcher") or data.get("image_extension")
    if launcher:
        notes.append(
            f"SparkRing starts it through {launcher}, which may do more than this command."
        )
    ignored = [f"`{key}`" for key in data if key not in READ]
    if ignored:
        notes.append(f"Ignored: {listed(ignored)}.")
    size = model.get("index_total_size") or model.get("weights_bytes")
    name = data.get("recipe_id") or "profile"
    fields = {
        "model": model["repository"],
        "model_revision": model.get("revision"),
        "description": data.get("title")
        or f"SparkRing's {name} ({data.get('status', 'no status')})",
        "runtime": engine,
        "container": image,
        "command": line.text,
        "defaults": line.defaults,
        **_topology(data, serving, env),
        "env": env,
        "source": {"url": REPOSITORY, "author": "SparkRing"},
        "extra_weights": [_weights(drafter)] if drafter.get("repository") else None,
        "geometry": {"size_gib": round(size / 2**30, 1)} if isinstance(size, int) else None,
        "needs": needs,
        "notes": notes,
    }
    return {key: value for key, value in fields.items() if value is not None}


def _need(what: str, action: str) -> Json:
    return {"what": what, "fix": f"{action} and remove this from `needs`."}


def _json(path: object, referred: Referred) -> Json:
    text = referred(path) if isinstance(path, str) and path.endswith(".json") else None
    try:
        return read_document(text).data if text else {}
    except Problem:
        return {}


def _pointed_at(data: Json, referred: Referred) -> Json:
    """Return the settings, read from another file if this one only points to it."""
    path = part_of(data, "configuration").get("path")
    if not path:
        return data
    settings = _json(path, referred)
    if not settings:
        raise Malformed(
            f"only points to {str(path)[:200]}", fix=f"{_FROM_THERE}, or import that file."
        )
    return settings | {key: data[key] for key in ("title", "release") if key in data}


def _merged(base: Json, over: Json) -> Json:
    """Return `base` updated by `over`, one level deep."""
    merged = base | over
    for key, part in over.items():
        if isinstance(base.get(key), dict) and isinstance(part, dict):
            given = {name: value for name, value in part.items() if value is not None}
            merged[key] = base[key] | given
    return merged


def _serving(data: Json, notes: list[str]) -> Json:
    serving = part_of(data, "serving_common") | part_of(data, "serving")
    profiles = part_of(data, "profiles")
    if profiles:
        chosen = next(
            (name for name in profiles if name == data.get("preferred_profile")),
            next(iter(profiles)),
        )
        serving |= part_of(profiles, chosen)
        notes.append(f"Of the profiles {listed(profiles)}, {chosen} is taken.")
    speculation = part_of(serving, "speculation")
    if speculation:
        if "draft_kv_cache_dtype" in speculation:
            speculation["kv_cache_dtype"] = speculation.pop("draft_kv_cache_dtype")
        drafter = part_of(data, "draft_model")
        named = {"model": drafter.get("repository"), "revision": drafter.get("revision")}
        serving["speculation"] = {key: value for key, value in named.items() if value} | speculation
    return serving


def _command(data: Json, engine: str, serving: Json) -> flags.Line:
    program = flags.PROGRAMS[engine]
    entrypoint = str(part_of(data, "runtime").get("entrypoint"))
    if engine == "vllm" and re.fullmatch(r"/[\w./-]*/vllm", entrypoint):
        program = entrypoint + program.removeprefix("vllm")
    if not isinstance(data.get("vllm_args"), list):
        return flags.from_fields(engine, program, serving)
    line = flags.from_arguments(program, data["vllm_args"])
    line.defaults["served_model_name"] = data.get("served_model_name")
    return line


def _environment(data: Json, referred: Referred, needs: list[Json]) -> Json:
    env = {}
    path = part_of(data, "runtime").get("environment_template")
    if path:
        text = referred(path) if isinstance(path, str) and path.endswith(".env.example") else None
        if text is None:
            needs.append(_need(f"the variables in {path}", f"{_FROM_THERE}, or add them to `env`"))
        # <LIKE_THIS> marks what each owner fills in: interfaces and addresses.
        settings = re.findall(
            r"^(?:export )?([A-Za-z_]\w*)=(.*)$", text or "", re.MULTILINE | re.ASCII
        )
        env = {
            name: value.strip().strip("'\"")
            for name, value in settings
            if not re.search(r"<\w+>", value)
        }
    return env | part_of(data, "environment")


def _image(data: Json, referred: Referred, needs: list[Json]) -> str | None:
    runtime = part_of(data, "runtime")
    lock = part_of(_json(runtime.get("image_lock"), referred), "serving_image")
    locked = lock.get("repository") and f"{lock['repository']}@{lock.get('manifest_digest')}"
    # A bare id names an image on its author's machines.
    if not runtime.get("image_id") or runtime.get("image"):
        for image in (runtime.get("image"), runtime.get("final_image"), locked):
            if image and isinstance(image, str):
                return image
    script = runtime.get("build_script") or runtime.get("image_builder")
    if script:
        what = f"an image built with SparkRing's {script}"
        action = "Build it, name it in `container`"
    elif runtime.get("image_lock") and not lock:
        what = f"the image named in {runtime['image_lock']}"
        action = f"{_FROM_THERE}, or set `container`"
    else:
        what = "SparkRing's image" + (f" (see {data['release']})" if data.get("release") else "")
        action = "Name it in `container`"
    needs.append(_need(what, action))
    return None


def _topology(data: Json, serving: Json, env: Json) -> Json:
    """Return the node count and the transport.

    A patched library moves from `env` to that transport.
    """
    hardware = part_of(data, "hardware")
    transport = part_of(data, "transport")
    topology = str(hardware.get("topology") or data.get("topology") or "")
    counted = re.search(r"-([0-9]{1,2})$", topology)
    ranks = (
        hardware.get("ranks") or serving.get("node_count") or (int(counted[1]) if counted else None)
    )
    if ranks and not re.fullmatch(r"[0-9]+(\.0)?", str(ranks)):
        raise Malformed("has a `hardware.ranks` that is no whole number")
    carrier = (
        f"{transport.get('backend')} {serving.get('tensor_parallel_transport')}"
        f" {data.get('recipe_id')}".lower()
    )
    options: Json = {}
    if "cycle" not in topology:
        name = next((name for name in ("pair", "switch") if name in topology), None)
    elif ranks == 3:
        name = "ring3"
    else:
        if "peer_hca_maps" in transport or "mesh" in carrier:
            name = "mesh"
        elif (
            "sircl" in carrier
            or part_of(serving, "sircl").get("default")
            or env.get("SIRCL_ENABLED") == "1"
        ):
            name = "sircl"
        else:
            name = "ring-patched"
        library = env.pop("VLLM_NCCL_SO_PATH", None)
        if library:
            preload = [
                path for path in str(env.pop("LD_PRELOAD", "")).split(":") if path != library
            ]
            options = {"library": library, "preload": as_list(preload)}
    return {"min_nodes": ranks, "max_nodes": ranks, "transports": {name: options} if name else None}


def _weights(drafter: Json) -> Json:
    return {
        "model": drafter["repository"],
        "revision": drafter.get("revision"),
        "licence": drafter.get("license"),
    }
