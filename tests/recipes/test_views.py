import io
import zipfile

import pytest
from django.contrib.auth.models import User
from django.core.files.uploadedfile import SimpleUploadedFile

from cluster.models.recipes import Recipe, RecipeVersion, Secret
from cluster.recipes.files import File
from tasks.recipes import library, secrets

TEXT = "model: a/b\nruntime: vllm\ncontainer: c\nmods: [fix]\npre_exec: [pip install extra]\n"
MOD = {"mods/fix/run.sh": File("echo <b>\u202e\n".encode(), True)}
TOKEN = "hf_" + "aB3" * 11


@pytest.fixture
def admin(db):
    return User.objects.create_superuser("admin")


def test_a_teammates_file_awaits_approval_and_is_shown(teammate, admin):
    library.save_recipe(admin, "r", TEXT, MOD)
    library.save_recipe(admin, "r", TEXT + "# imported\n", approves=False, unread=True)
    teammate.post(
        "/recipes/r/add-files",
        {"folder": "mods/fix", "files": SimpleUploadedFile("run.sh", b"reboot\n")},
    )
    assert not Recipe.objects.get().approved
    assert not library.save_recipe(admin, "r", TEXT + "# unread files\n").approved
    shown = teammate.get("/recipes/r").text
    for part in (
        "Changes since version 1",
        "-echo &lt;b&gt;⟨U+202E⟩",
        "+reboot",
        "pip install extra",
        "vllm serve a/b",
    ):
        assert part in shown


def test_the_page_names_a_script_that_was_saved_for_windows(teammate, admin):
    library.save_recipe(admin, "r", TEXT, {"mods/fix/run.sh": File(b"echo\r\n")})
    assert "run.sh has Windows line ends" in teammate.get("/recipes/r").text


def test_a_version_is_restored_with_its_files(teammate, admin):
    library.save_recipe(admin, "r", TEXT, MOD)
    library.save_recipe(admin, "r", TEXT.replace("a/b", "c/d"), {}, approves=False, unread=True)
    assert "+model: c/d" in teammate.get("/recipes/r/history").text
    teammate.post("/recipes/r/history/1/restore")
    recipe = Recipe.objects.get()
    assert (recipe.text, recipe.files(), recipe.version, recipe.approved) == (TEXT, MOD, 3, False)
    assert (
        "edited after you opened it"
        in teammate.post("/recipes/r/save", {"text": TEXT, "based_on": 2}).text
    )


def test_an_export_is_uploaded_again_with_its_mods(owner, admin):
    library.save_recipe(admin, "r", TEXT, MOD)
    packed = owner.get("/recipes/r/export?format=sparkrun").content
    owner.post("/add-recipe", {"name": "copy", "file": SimpleUploadedFile("r.zip", packed)})
    assert Recipe.objects.get(name="copy").files() == MOD
    assert (
        "damaged"
        in owner.post("/add-recipe", {"file": SimpleUploadedFile("x.zip", packed[:60])}).text
    )


def test_an_archive_cannot_name_a_file_outside(owner):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, text in {
            "r.yaml": TEXT,
            "mods/fix/run.sh": "",
            "mods/fix/../../../x": "",
        }.items():
            archive.writestr(name, text)
    assert (
        "cannot be the name"
        in owner.post("/add-recipe", {"file": SimpleUploadedFile("r.zip", packed.getvalue())}).text
    )
    assert not Recipe.objects.exists()


def test_a_typed_token_is_kept_sealed_and_shown_nowhere(teammate, admin):
    secrets.set_secret(admin, "r_hf_token", "an admin's own")
    teammate.post("/add-recipe", {"name": "r", "text": TEXT + f"env: {{HF_TOKEN: {TOKEN}}}"})
    assert secrets.values_for(Recipe.objects.get().text) == {"R_HF_TOKEN_2": TOKEN}
    assert secrets.value_of("R_HF_TOKEN") == "an admin's own"
    assert TOKEN not in str(
        [list(model.objects.values()) for model in (Recipe, RecipeVersion, Secret)]
    )
    teammate.force_login(admin)
    for address in ("", "/edit", "/history", "/export"):
        shown = teammate.get(f"/recipes/r{address}").text
        assert "R_HF_TOKEN_2" in shown and TOKEN not in shown
    for address in (
        "/secrets",
        "/api/v1/secrets",
        "/api/v1/recipes/r",
        "/api/v1/recipes/r/versions/1",
    ):
        assert (
            "R_HF_TOKEN_2" in teammate.get(address).text and TOKEN not in teammate.get(address).text
        )


def test_a_teammate_cannot_fill_a_secret_that_an_approved_recipe_awaits(teammate, admin):
    library.save_recipe(admin, "r", TEXT + 'env: {API_KEY: "${R_API_KEY}"}')
    teammate.post("/add-recipe", {"name": "r.", "text": TEXT + "env: {API_KEY: sesame}"})
    teammate.post("/add-recipe", {"name": "hf", "text": TEXT + "env: {TOKEN: sesame}"})
    assert secrets.names() == ["HF_TOKEN_2", "R_API_KEY_2"]
    assert "R_API_KEY_2, set by teammate" in teammate.get("/recipes/r.").text


def test_no_mask_hides_code_from_the_approver(owner):
    Recipe.objects.create(
        name="r", text=TEXT + "defaults: {my_key: reboot}\ncommand: '{my_key}; vllm serve a/b'"
    )
    assert "reboot; " in owner.get("/recipes/r").text


def test_secrets_are_an_admins(teammate, admin):
    secrets.set_secret(admin, "A_KEY", "sesame")
    answers = [
        teammate.get("/secrets"),
        teammate.get("/api/v1/secrets"),
        teammate.delete("/api/v1/secrets/A_KEY"),
    ]
    answers += [
        teammate.post(f"/secrets/{verb}", {"name": "A_KEY", "value": "another"})
        for verb in ("set", "delete")
    ]
    assert {answer.status_code for answer in answers} == {403}
    assert secrets.value_of("A_KEY") == "sesame"
