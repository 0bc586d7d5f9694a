"""What a search returns."""

from dataclasses import dataclass

import pandas as pd
from torch import Tensor

from gmm_torch.clips import Clips


@dataclass(frozen=True)
class Matches:
    """M matches, grouped by query and best first. Each tensor has one entry a match.

    Attributes:
        query, clip: row numbers in ``queries`` and ``clips``.
        track: the matching track's number in its clip when the query is one track, or else -1.
        score: a similarity from 0 to 1, which is 1 for a copy of the query.
        accepted: whether the match is taken to be the same kind of event.
        first, last: the instants of the clip that the match spans, both included.
    """

    queries: Clips
    clips: Clips
    query: Tensor
    clip: Tensor
    track: Tensor
    first: Tensor
    last: Tensor
    score: Tensor
    accepted: Tensor

    def table(self) -> pd.DataFrame:
        """The rows of ``matches.csv``, in the user's own names and frame numbers."""
        query, clip, track = (each.tolist() for each in (self.query, self.clip, self.track))
        table = pd.DataFrame(
            {"query": [self.queries.names[q] for q in query], "clip": [self.clips.names[c] for c in clip]}
        )
        table["rank"] = table.groupby(pd.Series(query)).cumcount() + 1
        table["score"], table["accepted"] = self.score.cpu().numpy(), self.accepted.cpu().numpy()
        origin, step = (
            pd.Series([each[c] for c in clip]) for each in (self.clips.first_frames, self.clips.frame_steps)
        )
        for name, instants in (("start", self.first), ("end", self.last)):
            frames = origin + step * instants.cpu().numpy()
            table[name] = frames.astype("int64") if (frames % 1 == 0).all() else frames
        if max(track, default=-1) >= 0:
            table["track"] = [
                self.clips.track_ids[c][t] if t >= 0 else None for c, t in zip(clip, track, strict=True)
            ]
        return table

    def __repr__(self) -> str:
        return repr(self.table())
