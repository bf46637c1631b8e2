"""Doing at once the upkeep that sync spreads out."""

from pond_core.context import Context
from pond_core.errors import InvalidRequest
from pond_core.store.upkeep import Upkeep, keep_up
from pond_core.sync.gate import open_gate
from pond_core.sync.ray import ray_cluster
from pond_core.sync.reports import OptimizeReport
from pond_core.sync.requests import OptimizeRequest


def optimize(context: Context, request: OptimizeRequest) -> OptimizeReport:
    enabled = context.config.embeddings.enabled
    if request.only == "embed" and not enabled:
        raise InvalidRequest(
            "embeddings are off; set embeddings.enabled = true in the config, or POND_EMBEDDINGS_ENABLED=1"
        )
    open_gate(context)
    upkeep, embedded = Upkeep(), 0
    if request.only != "embed":
        upkeep = keep_up(context.store, context.config.maintenance.retention, thorough=True, progress=request.progress)
    if request.only != "index" and enabled:
        from pond_core.search.embedding import embed_pending

        if request.ray:
            with ray_cluster(request.ray) as cluster:
                embedded = embed_pending(context, progress=request.progress, executor=cluster.map)
        else:
            embedded = embed_pending(context, progress=request.progress)
    return OptimizeReport(
        fragments_merged=upkeep.fragments_merged,
        rows_indexed=upkeep.rows_indexed,
        bytes_freed=upkeep.bytes_freed,
        embedded=embedded,
    )
