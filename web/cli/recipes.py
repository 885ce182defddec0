"""The commands for recipes and stored secrets."""

import base64
from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import Any

from cluster.recipes import archive
from cluster.recipes.files import File
from cluster.results import Problem, Result, results_of
from cluster.serving.service.review import review
from cluster.text import counted, decode, listed
from web.cli import disk, report, terminal
from web.cli.beside import read_bundle
from web.cli.client import Client, Refused
from web.cli.report import Report

PIECE_BYTES = 512 * 1024
MAX_SECRET_BYTES = 64 * 1024  # more than the panel takes, so that it refuses what was cut short


def add(args: Namespace) -> Report:
    """A bad file does not keep the others out."""
    client = Client()
    results: list[Result] = []
    stored: dict[str, str] = {}
    for file in dict.fromkeys(args.files):
        name = Path(file).stem
        try:
            if name in stored:
                raise Problem(
                    "recipe.name",
                    f"It would replace {stored[name]} as {name}.",
                    "Rename one of them.",
                )
            bundle = read_bundle(file)
            uploads = {path: _upload(client, each) for path, each in bundle.files.items()}
            recipe = client.call(
                "PUT", "recipes", name, body={"text": bundle.text, "files": uploads or None}
            )
        except Problem as problem:
            if problem.result.check == "cli.panel" or (
                isinstance(problem, Refused) and problem.status == 401
            ):
                raise
            results += [
                replace(result, summary=f"{file}: {result.summary}")
                for result in results_of(problem)
            ]
            continue
        stored[recipe["name"]] = file
        said = (
            [f"Took {counted(len(uploads), 'file')} with it: {listed(uploads)[:500]}."]
            if uploads
            else []
        )
        if recipe["version"] > 1:
            said.append(
                f"It is now at version {recipe['version']}; its page keeps the earlier ones."
            )
        results += _about(recipe, [*said, *bundle.notes])
    return _stored(results, stored=list(stored))


def _upload(client: Client, file: File) -> dict[str, Any]:
    pieces = (
        file.content[start : start + PIECE_BYTES]
        for start in range(0, len(file.content), PIECE_BYTES)
    )
    sent = [
        client.call("POST", "recipe-pieces", body={"base64": base64.b64encode(each).decode()})
        for each in pieces
    ]
    return {"pieces": [piece["sha256"] for piece in sent], "executable": file.executable}


def _about(recipe: dict[str, Any], notes: list[str]) -> list[Result]:
    name = recipe["name"]
    moved = [
        f"A value in it is now the stored secret {secret}." for secret in recipe.get("moved", ())
    ]
    results = [
        Result(
            "recipe.note", "warn" if note in recipe["obstacles"] else "info", (), f"{name}: {note}"
        )
        for note in (*notes, *moved, *recipe["notes"])
    ]
    if not recipe["approved"]:
        fix = "An admin can read and approve it on its page."
        results.append(Result("recipe.approval", "warn", (), f"{name} is not approved yet.", fix))
    return results


def _stored(results: list[Result], **more: Any) -> Report:
    found = report.of_results(results, **more)
    return found | {"verdict": "error"} if found["verdict"] == "fail" else found


def check(args: Namespace) -> Report:
    recipes: list[dict[str, Any]] = []
    results, unread = [], False
    for file in args.files:
        try:
            bundle = read_bundle(file)
            seen = review(bundle.text, bundle.files)
            seen["notes"] += bundle.notes
        except Problem as problem:
            notes = [f"{result.summary} {result.fix}" for result in results_of(problem)]
            seen = {
                "ok": False,
                "launchable": False,
                "engine": "",
                "model": "",
                "command": "",
                "notes": notes,
            }
            unread = unread or problem.result.check == "cli.file"
        recipes.append({"file": file, **seen})
        if seen["ok"]:
            doubts = [
                f"{file} cannot be launched as it is. {obstacle}" for obstacle in seen["obstacles"]
            ]
            doubts += [f"{file}: {warning}" for warning in seen["warnings"]]
            passed = Result("recipe.check", "pass", (), f"{file} reads and renders.")
            results += [Result("recipe.check", "warn", (), doubt) for doubt in doubts] or [passed]
        else:
            results.append(Result("recipe.check", "fail", (), f"{file}: {' '.join(seen['notes'])}"))
    return report.of_results(results, recipes=recipes) | ({"verdict": "error"} if unread else {})


def import_repository(args: Namespace) -> Report:
    url = (
        str(Path(args.repository).resolve())
        if Path(args.repository, ".git").exists()
        else args.repository
    )
    body = {"repository": url} | {
        key: getattr(args, key) for key in ("ref", "paths", "dry_run", "replace", "approve")
    }
    done = Client().call("POST", "recipe-imports", body=body)
    results = [Result("import.commit", "info", (), f"{done['repository']} is at {done['commit']}.")]
    results += map(Result.from_json, done.pop("results"))
    for found in done["found"]:
        if args.dry_run:
            summary = (
                f"{found['path']}: {found['model'] if found['ok'] else ' '.join(found['notes'])}"
            )
            results.append(Result("import.found", "info", (), summary))
        elif found["name"] in done["stored"]:
            results += _about(found | {"approved": True}, [])
    if done["stored"] and not args.approve:
        results.append(
            Result(
                "recipe.approval",
                "info",
                (),
                "New recipes await an admin's approval, on their pages.",
            )
        )
    return _stored(results, **done)


def fetch(args: Namespace) -> Report:
    recipe = Client().call(
        "POST", "recipes", args.recipe, "fetch", body={"repository": args.mods, "ref": args.ref}
    )
    return report.of_results(_about(recipe, [f"It has {counted(len(recipe['files']), 'file')}."]))


def export(args: Namespace) -> Report:
    found = Client().call("GET", "recipes", args.recipe, "export", format=args.format)
    kept = {
        path: File(base64.b64decode(f["base64"]), f["executable"])
        for path, f in found["files"].items()
    }
    packed = args.output.lower().endswith(".zip")
    if kept and not packed:
        terminal.say(
            f"This leaves out its {counted(len(kept), 'file')}; `--output {found['name']}.zip` has"
            " all."
        )
    if not args.output:
        return report.of_results(document=found["text"].removesuffix("\n"))
    disk.write_new(
        args.output,
        archive.pack(found["name"], found["text"], kept) if packed else found["text"].encode(),
    )
    return report.of_results(
        [Result("recipe.export", "info", (), f"Wrote {args.output}.")], file=args.output
    )


def list_recipes(args: Namespace) -> Report:
    rows = Client().every("recipes", "recipes")
    lines = [row["name"] + ("" if row["approved"] else "  (awaits approval)") for row in rows]
    return report.of_results(recipes=rows, document="\n".join(lines) or "No recipes yet.")


def set_secret(args: Namespace) -> Report:
    if terminal.can_ask():
        value = terminal.ask_password("Value: ")
    else:
        value = decode(disk.read_bytes_or_stdin("-", MAX_SECRET_BYTES))
    name = Client().call("PUT", "secrets", args.name, body={"value": value})["name"]
    return report.of_results(stored=[name])


def list_secrets(args: Namespace) -> Report:
    rows = Client().every("secrets", "secrets")
    lines = [
        row["name"] + (f"  used by {listed(row['recipes'])}" if row["recipes"] else "")
        for row in rows
    ]
    return report.of_results(secrets=rows, document="\n".join(lines) or "No secrets yet.")


def delete_secret(args: Namespace) -> Report:
    Client().call("DELETE", "secrets", args.name)
    return report.of_results([Result("secret.delete", "info", (), f"{args.name} is deleted.")])
