"""From an empty home folder to a memory that fills itself. CI also runs this against the built executable."""

import subprocess

from tests.harness import require_program
from tests.transcripts.samples import claude_code, jsonl


def test_a_conversation_is_recalled_in_its_repository_after_a_kill_and_then_forgotten_for_good(home, model_folder):
    garden, shop, transcript = (home.folder / name for name in ("garden", "shop", "transcript.jsonl"))
    for repository in (garden, shop):
        subprocess.run([require_program("git"), "init", "-q", repository], env=home.env, check=True)
    home.setup("claude-code", "--yes", env={"APPLIANCE_EMBEDDINGS": str(model_folder)})

    def stop():
        assert home.hook("Stop", session_id="first", cwd=garden, transcript_path=transcript) == ""

    def ask(session, repository):
        return home.hook("UserPromptSubmit", session_id=session, cwd=repository, prompt="How do we deploy this?")

    transcript.write_text(jsonl(claude_code("We deploy with the lighthouse script.", "Noted: lighthouse deploys.")))
    stop()
    home.kill()
    found = ask("second", garden / "src")
    assert "We deploy with the lighthouse script." in found and "NOISE" not in found
    assert ask("third", shop) == ""

    home.run("muse", "forget", "--about", "lighthouse", "--yes")
    home.kill()
    transcript = transcript.rename(home.folder / "resumed.jsonl")
    with transcript.open("a") as file:
        file.write(jsonl(claude_code("Now we deploy by ferry.", "Noted.")))
    stop()
    found = ask("fourth", garden)
    assert "ferry" in found and "lighthouse" not in found
    assert "Passed" in home.run("restore-drill")
