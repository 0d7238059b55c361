import pytest

from asc_client import Client, InvalidQueryError, Query
from asc_core import InputError, Options, Writer, build, open_shard
from asc_core.deadlines import deadline_after
from asc_core.reading.synonyms import Rule, read_synonyms
from support.commands import run
from support.daemons import served

TEXTS = {
    "long": "capital expenditures rose in 2018",
    "short": "capex rose in 2019",
    "apart": "capital and other expenditure",
    "roe": "return on equity",
    "tech": "information technology",
    "IT": "the IT budget",
    "it": "it rose",
    "form": "Form 10-K",
    "verse": "To be, or not to be",
    "net": "net income",
    "dotnet": "dotnet core",
    "tokyo": "東京の大学",
    "capital": "首都の大学",
}
RULES = [
    "capex, capital expenditure",
    "ROE => return on equity",
    "IT, information technology",
    "annual report => 10K",
    "東京, 首都",
    "to be or not to be, hamlet",
    ".NET, dotnet",
]
CLEAN = [Rule(("tv", "flat screen")), Rule(("a, b", "c"), ("d",))]


def index(folder, **options):
    build([{"id": id_, "text": text} for id_, text in TEXTS.items()], folder, **options)
    return Client.open(folder)


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    return index(tmp_path_factory.mktemp("index"), synonyms=RULES, shards=2)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("CapEx 2018", "capex capital expenditure 2018"),
        ("capital expenditures", "capital expenditure capex"),
        ("capital-expenditure", "capital expenditure capex"),
        ("capital rose", "capital rose"),
        ("roe", "return equity"),
        ("return on equity", "return equity"),
        ("IT", "IT information technology"),
        ("it rose", "rose"),
        ("annual reports", "10K"),
        ("東京の", "東京 首都 京の"),
    ],
)
def test_a_synonym_scores_as_if_it_were_typed(client, typed, meant):
    result, expected = client.search(typed), client.search(meant, synonyms=False)
    assert (result.ids, result.scores) == (expected.ids, expected.scores) and result


@pytest.mark.parametrize(
    ("query", "ids"),
    [
        (Query.parse('"capex rose"'), "long short"),
        (Query.parse('"capital expenditure"'), "long short"),
        (Query.parse("rose -capex"), "it"),
        (Query("rose budget technology", must=["information technology"]), "tech IT"),
        (Query("大学", must=["東京"]), "tokyo capital"),
        (Query("to be or not to be", min_match="all"), "verse"),
        (Query.parse("+hamlet"), "verse"),
        (Query("net income"), "net"),
        (Query("income core", must_not=["dotnet"]), "net"),
        (Query("form", must=["annual report"]), "form"),
        (Query("capex rose", min_match="all"), "long short"),
        (Query("capital expenditure 2019", min_match=3), "short"),
        (Query("capital expenditure rose", min_match=2), "long short apart"),
    ],
)
def test_clauses_take_synonyms(client, query, ids):
    assert set(client.search(query).ids) == set(ids.split())


def test_a_commit_replaces_them_for_daemons_and_copies(tmp_path):
    embedded = index(folder := tmp_path / "i", shards=2)
    assert embedded.search("capex").ids == ["short"]
    (file := tmp_path / "synonyms.txt").write_text("\n".join(RULES))
    run("synonyms", folder, file)
    assert run("synonyms", folder).splitlines() == RULES and "7 rules" in run("info", folder)
    with Writer(folder) as writer:
        writer.set_synonyms(RULES)
        assert writer.commit().generation == 2
        writer.delete("apart")
        writer.compact()
    run("pull", folder, tmp_path / "copy")
    with served(tmp_path / "copy") as addresses, Client.connect(addresses) as remote:
        assert remote.search("capex").ids == embedded.search("capex").ids
        assert len(remote.search("capex")) == 2 and len(remote.search("capex", synonyms=False)) == 1
    run("synonyms", folder, "--clear", "--grace", 0)
    assert embedded.search("capex").ids == ["short"] and not list(folder.glob("*.synonyms"))


def test_a_rebuild_says_that_it_drops_them(tmp_path, caplog):
    index(tmp_path, synonyms=RULES)
    index(tmp_path, overwrite=True)
    assert "had synonyms" in caplog.text


def read(path):
    return read_synonyms(path, "utf-8", lambda phrase: len(phrase.split()))


@pytest.mark.parametrize(
    "content",
    [
        "tv, flat screen\na\\, b, c => d",
        "\ufeff# Ours\r\n\r\n tv ,flat  screen,,\r\n,,,\r\na\\, b,c=>d\r\n",
        "Our synonyms\ntv, flat screen # and so on\na\\, b, c => d",
        'tv;flat screen\n"a\\, b"\tc => d\n',
        '"tv, flat screen"\r"# a note, quoted"\r"a\\, b, c => d"',
    ],
)
def test_a_file_as_people_save_it(content, tmp_path):
    (path := tmp_path / "synonyms").write_bytes(content.encode())
    assert read(path) == read(list(map(str, CLEAN))) == CLEAN


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("tv|0.8, telly|0.5", "has a weight"),
        ("a => b => c", "one =>"),
        ("a, b =>", "both sides"),
        ("€, euro", "'€' has 0 words"),
        ("a, " + "b " * 65, "has 65 words"),
    ],
)
def test_a_bad_line_is_named_and_changes_nothing(line, cause, tmp_path):
    client = index(folder := tmp_path / "i", synonyms=RULES)
    (path := tmp_path / "bad.txt").write_text(f"tv, television\n{line}\n", "utf-8")
    with Writer(folder) as writer, pytest.raises(InputError, match=f"bad.txt:2: .*{cause}"):
        writer.set_synonyms(path)
    assert client.topology.generation == 1


def test_an_index_of_vectors_takes_none(tmp_path):
    with pytest.raises(InputError, match="only vectors"):
        build([{"id": 1, "vector": {"a": 1}}], tmp_path, synonyms=RULES)


def test_lines_may_come_joined_but_not_without_commas():
    assert read(["tv, flat screen\r\na\\, b, c => d"]) == CLEAN
    with pytest.raises(InputError, match="synonym 1: 'tv television' has no synonym"):
        read(["tv television", "roe return"])


def test_a_replaced_phrase_still_matches_itself_in_a_clause(tmp_path):
    client = index(tmp_path, synonyms=["return on equity => profit"], positions=True)
    assert client.search(Query("equity income", must_not=["return on equity"])).ids == ["net"]


@pytest.mark.parametrize("clauses", [{}, {"min_match": 1}])
def test_expanding_stops_at_the_deadline(clauses, tmp_path):
    index(tmp_path, synonyms=["tv, " + ", ".join(f"brand{n}" for n in range(2000))])
    shard = open_shard(tmp_path, 0)
    with pytest.raises(TimeoutError):  # as planning alone would take minutes
        shard.plan(Query("tv " * 50_000, **clauses), 1, 0, Options(), deadline_after(0.1))


def test_a_clause_with_too_many_spellings_is_refused(tmp_path):
    client = index(tmp_path, synonyms=["tv, " + "red-hot " * 40])
    assert not client.search("tv " * 400)
    with pytest.raises(InvalidQueryError, match="with their synonyms"):
        client.search(Query("tv", must=["tv"]))
