"""A project is the user's, whatever its folder is called."""

import pytest


@pytest.mark.paddle("3.3")
@pytest.mark.parametrize("folder", ["ml-packages", "lib/python3.12"])
def test_a_module_that_builds_as_it_is_imported_is_blamed_by_its_line(jobs, folder):
    (jobs.folder / folder).mkdir(parents=True)
    jobs.script("build(); stall()", f"{folder}/model.py")

    jobs.profile(jobs.script("import model", f"{folder}/train.py", prelude=False))

    culprits = [finding["culprit"] for finding in jobs.report()["findings"]]
    assert [each["file"] for each in culprits if each["function"] == "stall"] == [
        f"{folder}/model.py"
    ]
    assert "Importing model" not in str(jobs.report())
