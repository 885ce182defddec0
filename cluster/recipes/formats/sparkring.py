"""SparkRing's JSON. It has no command, and keeps the image and the environment in other files of its repository."""

import re
from typing import Any

from cluster.document import Document, Malformed, read_document
from cluster.recipes.formats import sparkring_flags as flags
from cluster.recipes.formats.referred import Referred
from cluster.recipes.values import as_list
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
    *(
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
    ),
    *(
        "serving",
        "serving_common",
        "served_model_name",
        "profiles",
        "preferred_profile",
        "vllm_args",
        "environment",
    ),
    *("base_recipe", "sparkcache", "release"),
)
_FROM_THERE = "Import it from SparkRing's repository"
_THEN = "remove this from `needs`"


def is_sparkring(document: Document) -> bool:
    return str(document.data.get("schema")).lower().startswith("sparkring-")


def read(document: Document, referred: Referred) -> Json | None:
    if not is_sparkring(document):
        return None
    data = _pointed_at(document.data, referred)
    needs: list[Json] = []
    notes = (
        []
        if data.get("schema") in SCHEMAS
        else [f"The schema {str(data.get('schema'))[:80]} is unknown."]
    )
    base = data.get("base_recipe")
    if base:
        found = _json(base, referred)
        if found:
            data = _merged(found, data)
        else:
            needs.append(
                {
                    "what": f"the settings of {base}",
                    "fix": f"{_FROM_THERE}, or add them and {_THEN}.",
                }
            )
    model, runtime, drafter = (_part(data, key) for key in ("model", "runtime", "draft_model"))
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
    cache = _part(data, "sparkcache")
    if cache:
        what = (
            f"SparkCache ({cache.get('kv_connector', 'its connector')}) in the image, and a folder"
            " for it on each node"
        )
        needs.append(
            {"what": what, "fix": f"Add its --kv-transfer-config and a mount, and {_THEN}."}
        )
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
    fields = {
        "model": model["repository"],
        "model_revision": model.get("revision"),
        "description": (
            data.get("title")
            or f"SparkRing's {data.get('recipe_id') or 'profile'} ({data.get('status', 'no status')})"
        ),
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


def _part(data: Json, key: str) -> Json:
    value = data.get(key)
    return {str(name): item for name, item in value.items()} if isinstance(value, dict) else {}


def _json(path: object, referred: Referred) -> Json:
    text = referred(path) if isinstance(path, str) and path.endswith(".json") else None
    try:
        return read_document(text).data if text else {}
    except Problem:
        return {}


def _pointed_at(data: Json, referred: Referred) -> Json:
    """A deployment only names the file that has its settings."""
    path = _part(data, "configuration").get("path")
    if not path:
        return data
    found = _json(path, referred)
    if not found:
        raise Malformed(
            f"only points to {str(path)[:200]}", fix=f"{_FROM_THERE}, or import that file."
        )
    return found | {key: data[key] for key in ("title", "release") if key in data}


def _merged(base: Json, over: Json) -> Json:
    both = [key for key in over if isinstance(base.get(key), dict) and isinstance(over[key], dict)]
    return (
        base
        | over
        | {key: base[key] | {k: v for k, v in over[key].items() if v is not None} for key in both}
    )


def _serving(data: Json, notes: list[str]) -> Json:
    serving = _part(data, "serving_common") | _part(data, "serving")
    profiles = _part(data, "profiles")
    if profiles:
        chosen = next(
            (name for name in profiles if name == data.get("preferred_profile")),
            next(iter(profiles)),
        )
        serving |= _part(profiles, chosen)
        notes.append(f"Of the profiles {listed(profiles)}, {chosen} is taken.")
    speculation = _part(serving, "speculation")
    if speculation:
        if "draft_kv_cache_dtype" in speculation:
            speculation["kv_cache_dtype"] = speculation.pop("draft_kv_cache_dtype")
        drafter = _part(data, "draft_model")
        named = {"model": drafter.get("repository"), "revision": drafter.get("revision")}
        serving["speculation"] = {key: value for key, value in named.items() if value} | speculation
    return serving


def _command(data: Json, engine: str, serving: Json) -> flags.Line:
    program, entrypoint = flags.PROGRAMS[engine], str(_part(data, "runtime").get("entrypoint"))
    if engine == "vllm" and re.fullmatch(r"/[\w./-]*/vllm", entrypoint):
        program = entrypoint + program.removeprefix("vllm")
    if not isinstance(data.get("vllm_args"), list):
        return flags.from_fields(engine, program, serving)
    line = flags.from_arguments(program, data["vllm_args"])
    line.defaults["served_model_name"] = data.get("served_model_name")
    return line


def _environment(data: Json, referred: Referred, needs: list[Json]) -> Json:
    env = {}
    path = _part(data, "runtime").get("environment_template")
    if path:
        text = referred(path) if isinstance(path, str) and path.endswith(".env.example") else None
        if text is None:
            needs.append(
                {
                    "what": f"the variables in {path}",
                    "fix": f"{_FROM_THERE}, or add them to `env` and {_THEN}.",
                }
            )
        # <LIKE_THIS> marks what each site fills in: interfaces and addresses.
        settings = re.findall(
            r"^(?:export )?([A-Za-z_]\w*)=(.*)$", text or "", re.MULTILINE | re.ASCII
        )
        env = {
            name: value.strip().strip("'\"")
            for name, value in settings
            if not re.search(r"<\w+>", value)
        }
    return env | _part(data, "environment")


def _image(data: Json, referred: Referred, needs: list[Json]) -> str | None:
    runtime = _part(data, "runtime")
    lock = _part(_json(runtime.get("image_lock"), referred), "serving_image")
    locked = lock.get("repository") and f"{lock['repository']}@{lock.get('manifest_digest')}"
    # A bare id names an image on its author's machines.
    if not runtime.get("image_id") or runtime.get("image"):
        for image in (runtime.get("image"), runtime.get("final_image"), locked):
            if image and isinstance(image, str):
                return image
    script = runtime.get("build_script") or runtime.get("image_builder")
    if script:
        what, fix = (
            f"an image built with SparkRing's {script}",
            f"Build it, name it in `container` and {_THEN}.",
        )
    elif runtime.get("image_lock") and not lock:
        what, fix = (
            f"the image named in {runtime['image_lock']}",
            f"{_FROM_THERE}, or set `container` and {_THEN}.",
        )
    else:
        where = f" (see {data['release']})" if data.get("release") else ""
        what, fix = f"SparkRing's image{where}", f"Name it in `container` and {_THEN}."
    needs.append({"what": what, "fix": fix})
    return None


def _topology(data: Json, serving: Json, env: Json) -> Json:
    """Moves the patched library from `env` to the transport that loads it."""
    hardware, transport = _part(data, "hardware"), _part(data, "transport")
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
            or _part(serving, "sircl").get("default")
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
