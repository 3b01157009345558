from pathlib import Path

import huggingface_hub as client
import pytest
from huggingface_hub.errors import GatedRepoError, RepositoryNotFoundError

from tests import hub_server

hub = hub_server.hub


@pytest.mark.parametrize("kind", ["model", "dataset"])
def test_an_upload_comes_back(hub, tmp_path, kind):
    (tmp_path / "deep").mkdir()
    (tmp_path / "deep/a b.bin").write_bytes(b"\0\1\2")
    (tmp_path / "README.md").write_text("---\nlicense: mit\n---\n")
    hub.log_in()
    client.create_repo("me/it", repo_type=kind, private=True)
    client.create_repo("me/it", repo_type=kind, exist_ok=True)
    client.upload_folder(repo_id="me/it", repo_type=kind, folder_path=tmp_path)

    assert client.repo_info("me/it", repo_type=kind).private
    assert sorted(client.list_repo_files("me/it", repo_type=kind)) == ["README.md", "deep/a b.bin"]
    copy = Path(client.snapshot_download("me/it", repo_type=kind))
    assert (copy / "deep/a b.bin").read_bytes() == b"\0\1\2"


def test_gated_and_private_repositories_need_a_token(hub):
    hub.add("me/gated", {"a": "1"}, gated=True)
    hub.add("me/private", {"a": "2"}, private=True)
    with pytest.raises(GatedRepoError):
        client.hf_hub_download("me/gated", "a")
    with pytest.raises(RepositoryNotFoundError):
        client.hf_hub_download("me/private", "a")
    hub.log_in()
    assert Path(client.hf_hub_download("me/gated", "a")).read_text() == "1"
    assert Path(client.hf_hub_download("me/private", "a")).read_text() == "2"
