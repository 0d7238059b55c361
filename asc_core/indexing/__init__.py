"""A build: partition the corpus, build each shard's part, count frequencies, publish."""
