import json
import os
import subprocess

import pytest

from cluster.recipes.recipe import read_recipe
from cluster.recipes.typed_secrets import without_secrets
from cluster.results import Problem

TOKEN = "hf_" + "aB3" * 11


def moved(text):
    kept = []
    return (
        without_secrets(f"model: a/b\n{text}", lambda name, value: kept.append(value) or "KEPT"),
        kept,
    )


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        (f"env:\n  HF_TOKEN: {TOKEN}\n", TOKEN),
        (f"env: {{ANY: {TOKEN}, B: 1}}", TOKEN),
        ("env: [VLLM_API_KEY=sesame]", "sesame"),
        ("env:\n  VLLM_API_KEY: |\n    open sesame\n  B: 1", "open sesame"),
        ("env: {VLLM_API_KEY: '${KEY:-sesame}'}", "sesame"),
        ("defaults: {api_key: &k 123456, other: *k}", "123456"),
        ("defaults: {api-key: 'a\"b$c'}", 'a"b$c'),
        ("command: vllm serve m --api-key=sesame", "sesame"),
        ("command: |\n  vllm serve m --api-key \\\n    'open sesame' --seed 1\n", "open sesame"),
        ('command: "vllm serve m --api-key \\"sesame\\""', "sesame"),
        ("command: [vllm, serve, m, --api-key, sesame]", "sesame"),
        ("pre_exec:\n- export WANDB_API_KEY=sesame; true", "sesame"),
        ("pre_exec:\n- git clone https://me:sesame@example.org/a", "me:sesame"),
        ("transports: {pair: {env: {MY_TOKEN: sesame}}}", "sesame"),
        (f"# was {TOKEN}", TOKEN),
        ("defaults:\n  # api_key: sesame\n  port: 1", "sesame"),
        (
            "defaults: {api_key: sesame-1234567}\ndescription: Log in with sesame-1234567",
            "sesame-1234567",
        ),
    ],
)
def test_a_secret_leaves_the_text(text, secret):
    after, kept = moved(text)
    assert kept == [secret]
    assert secret not in after and "${KEPT}" in after
    assert read_recipe(after).model == "a/b"
    assert without_secrets(after, None) == after


@pytest.mark.parametrize(
    "text",
    [
        (
            "env: {HF_TOKEN: '${HF_TOKEN}', A_KEY: $OTHER, B_TOKEN: '',"
            " HF_HUB_DISABLE_IMPLICIT_TOKEN: 1}"
        ),
        (
            "defaults: {eos_token: stopping, kv_vram_per_token: 123456, cache_key: abcdef}\nenv:"
            " {BYTES_PER_TOKEN: 4096}"
        ),
        "command: vllm serve m --api-key {api_key} --hf-token --seed 1",
        "command: vllm serve m --api-key '{api_key}' --hf-token \"$HF_TOKEN\"",
        "pre_exec:\n- python -c 'sorted(a, key=len); API_KEY=os.environ[1]'",
        "supply: [{what: a token, secret: HF_TOKEN}]",
        "# Pass --api-key to protect it.",
    ],
)
def test_what_is_no_secret_stays(text):
    assert moved(text) == (f"model: a/b\n{text}", [])


@pytest.mark.parametrize("style", ["command: |\n  {}\n", "command: {!j}", "pre_exec: [{!j}]"])
@pytest.mark.parametrize(
    "script",
    [
        "echo 'Authorization: Bearer sesame-1234567' \"it's\" 'b'",
        "# don't\necho 'https://me:sesame@example.org/a' 'x'",
        "echo \"Bearer sesame-1234567\" \\' 'again sesame-1234567'",
        "sh -c 'echo --api-key sesame-1234567'",
        "bash -euo pipefail -c 'echo --password \"sesame$;(1)\"'",
        "cat <<< x; echo $((1<<3)) 'Bearer sesame-1234567'",
        "cat <<END\n'Bearer sesame-1234567'\nEND\necho 'Bearer sesame-1234567'",
    ],
)
def test_a_script_does_the_same_without_its_secret(style, script):
    def printed(script, **env):
        return subprocess.check_output(["bash", "-c", script], env=os.environ | env)

    as_block = script.replace("\n", "\n  ")
    after, [secret] = moved(style.replace("{}", as_block).replace("{!j}", json.dumps(script)))
    recipe = read_recipe(after)
    assert "sesame" not in after
    assert printed(recipe.command or recipe.pre_exec[0].run, KEPT=secret) == printed(script)


@pytest.mark.parametrize(
    "script",
    ["cat <<'END'\nBearer sesame-1234567\nEND", "echo \"$(echo 'Bearer sesame-1234567')\""],
)
def test_a_secret_that_no_shell_would_fill_in_is_refused(script):
    with pytest.raises(Problem, match="no shell would fill it in"):
        moved(f"command: {json.dumps(script)}")
