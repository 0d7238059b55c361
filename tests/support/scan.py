"""The independent reference: float64 scores for every document, by NumPy alone."""

import numpy as np

TOLERANCE = 1e-4


def dot_products(documents, query):
    return {
        document["id"]: float(np.dot(*zip(*pairs, strict=True)))
        for document in documents
        if (pairs := _shared_weights(document["vector"], query))
    }


def _shared_weights(vector, query):
    return [(float(w), float(query[t])) for t, w in vector.items() if w and query.get(t)]


def bm25_scores(documents, query, k1=1.5, b=0.75):
    """For texts of plain words that the analyser leaves as they are."""
    texts = [document["text"].split() for document in documents]
    lengths = np.array([len(words) for words in texts], float)
    scores = np.zeros(len(texts))
    for token in query.split():
        tf = np.array([words.count(token) for words in texts], float)
        held = tf > 0
        df = held.sum()
        idf = np.log(1 + (len(texts) - df + 0.5) / (df + 0.5))
        norm = k1 * (1 - b + b * lengths[held] / lengths.mean())
        scores[held] += idf * tf[held] * (k1 + 1) / (tf[held] + norm)
    return {d["id"]: float(s) for d, s in zip(documents, scores, strict=True) if s > 0}


def scan(documents, query, **bm25):
    """The score of each document that shares a term with the query."""
    if isinstance(query, str):
        return bm25_scores(documents, query, **bm25)
    return dot_products(documents, query)


def ranked(scores):
    return sorted(scores.items(), key=lambda hit: (-hit[1], hit[0].encode()))


def hits(result):
    return list(zip(result.ids, result.scores, strict=True))


def assert_is_full_ranking(result, truth):
    """Every match and no other document, with its true score, in the promised order."""
    assert sorted(result.ids) == sorted(truth)
    np.testing.assert_allclose(result.scores, [truth[id_] for id_ in result.ids], rtol=TOLERANCE)
    assert hits(result) == ranked(dict(hits(result)))
