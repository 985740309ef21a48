import hashlib

from mvpa_pairs.study.reuse import steps as cache


def test_a_large_file_that_subjects_share_is_read_once_until_it_changes(tmp_path, monkeypatch):
    read, digest = [], cache.file_digest
    monkeypatch.setattr(cache, "file_digest", lambda path: read.append(path) or digest(path))
    table = tmp_path / "voxels.csv"
    for times_read, content in enumerate([b"1" * cache.ALWAYS_READ_BYTES, b"2" * (cache.ALWAYS_READ_BYTES + 1)], 1):
        table.write_bytes(content)
        digests = {cache.Digests(tmp_path / subject).of(table) for subject in ("sub-1", "sub-2", "sub-3")}
        assert digests == {hashlib.sha256(content).hexdigest()}
        assert len(read) == times_read
