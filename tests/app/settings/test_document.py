import pytest

from forenote.core.errors import SettingsError
from forenote.settings import document
from forenote.settings.differences import describe

TEXT = """\
timezone = "Europe/Rome"  # ours

# The posts
[[source]]
name = "posts"   # keep this name
pairs = [
  ["a"]
]
[source.labels]
post = ["North"]

# Whom to tell
[[channel]]
name = "duty"
url = "mailtos://u:s3cret@h"

[[source]]
name = "second"
labels.post = ["East"]
labels.sex = ["F"]
# The end"""
COMMENTS = ("# ours", "# The posts", "# Whom to tell", "# The end")


@pytest.mark.parametrize("index", [0, 1])
def test_a_change_keeps_every_comment_however_a_table_is_written(index):
    labels = {"border post": ['"South"\n[web]', "Süd"]}
    text = document.changed(TEXT, "source", index, {"name": "new", "labels": labels, "credit": "Us", "pairs": None})
    assert document.tables(text, "source")[index] == {"name": "new", "labels": labels, "credit": "Us"}
    assert all(comment in text for comment in (*COMMENTS, "# keep this name"))
    assert document.tables(text, "web") == []


@pytest.mark.parametrize("index", [0, 1])
def test_removing_a_block_keeps_the_comments_on_the_next(index):
    text = document.removed(TEXT, "source", index)
    assert [table["name"] for table in document.tables(text, "source")] == [["second"], ["posts"]][index]
    assert all(comment in text for comment in COMMENTS)


def test_a_block_joins_its_kind_and_a_section_is_added_when_first_needed():
    text = document.added(TEXT, "channel", {"name": "chat"})
    assert 's3cret@h"\n\n[[channel]]\nname = "chat"\n\n[[source]]' in text
    text = document.changed(document.added(text, "web.login", {"name": "ana"}), "detection", 0, {"sensitivity": 7})
    assert text.endswith('# The end\n\n[[web.login]]\nname = "ana"\n\n[detection]\nsensitivity = 7\n')


def test_blocks_written_on_one_line_are_refused_and_not_mangled():
    text = 'route = [{ channels = "a" }]\n'
    for edit in (document.added, lambda text, name, keys: document.changed(text, name, 0, keys)):
        with pytest.raises(SettingsError, match="in an editor"):
            edit(text, "route", {"channels": "b"})


def test_a_change_is_described_without_secrets():
    after = document.changed(TEXT, "channel", 0, {"url": "mailtos://u:other@h", "to": ["a@example.org"]})
    after = document.added(after, "web.login", {"name": "ana", "role": "admin", "password_hash": "scrypt:1"})
    assert describe(TEXT, after + '[database]\nurl = "postgresql://u:third@h"') == (
        'channel "duty" url: set; channel "duty" to: not set → ["a@example.org"]; '
        'added login "ana" (role = "admin"); database url: set'
    )
