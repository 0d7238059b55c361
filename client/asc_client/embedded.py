"""The transport to shards in this process."""

from collections.abc import Sequence
from pathlib import Path

from asc_client.errors import IndexOpenError
from asc_client.transport import Answer, Job, Request, Topology
from asc_core import CoreError, Manifest, QueryError, Shard


class EmbeddedTransport:
    is_parallel = False

    def __init__(self, folder: Path) -> None:
        try:
            manifest = Manifest.read(folder)
            self._shards = [Shard(folder, manifest, i) for i in range(len(manifest.shards))]
        except CoreError as error:
            raise IndexOpenError(str(error)) from error
        self.topology = Topology(
            manifest.index_id,
            manifest.kind,
            len(self._shards),
            sum(shard.shape.clusters for shard in self._shards),
            sum(shard.shape.segments for shard in self._shards),
            manifest.documents,
        )

    def exchange(self, job: Job, requests: Sequence[Request]) -> list[list[Answer]]:
        replies: list[list[Answer]] = []
        for request in requests:
            search = self._shards[request.shard].search
            replies.append(answers := [])
            for i, position in enumerate(request.positions):
                job.time_left(request.shard)
                query, threshold = job.queries[position], request.thresholds[i]
                try:
                    answers.append(
                        search(
                            query, request.k, threshold, job.algorithm, job.mu, job.eta, job.fields
                        )
                    )
                except QueryError as error:
                    raise job.invalid(position, error) from None
        return replies

    def close(self) -> None:
        self._shards = []
