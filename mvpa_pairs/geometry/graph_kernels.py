"""Compiled loops over sparse graphs. A graph is the `starts` of its rows and their `columns`, as in scipy's CSR.

Importing this module imports numba, which volumes do without.
"""

import numpy as np

from mvpa_pairs.compute import kernel


@kernel()
def link_corners(faces: np.ndarray, n_vertices: int) -> tuple[np.ndarray, np.ndarray]:
    """The graph of the triangles' sides, with each side once in each direction."""
    ends = np.zeros(n_vertices + 1, np.int32)
    for vertex in faces.ravel():
        ends[vertex + 1] += 2
    for vertex in range(n_vertices):
        ends[vertex + 1] += ends[vertex]
    columns = np.empty(ends[-1], np.int32)
    for a, b, c in faces:
        for vertex, one, other in ((a, b, c), (b, c, a), (c, a, b)):
            columns[ends[vertex]], columns[ends[vertex] + 1] = one, other
            ends[vertex] += 2
    starts, last_seen_from, n_kept = np.zeros(n_vertices + 1, np.int32), np.full(n_vertices, -1, np.int32), 0
    for vertex in range(n_vertices):
        for place in range(ends[vertex - 1] if vertex else 0, ends[vertex]):
            columns[n_kept] = other = columns[place]
            n_kept += last_seen_from[other] != vertex
            last_seen_from[other] = vertex
        starts[vertex + 1] = n_kept
    return starts, columns[:n_kept]


@kernel()
def total_area(coordinates: np.ndarray, faces: np.ndarray) -> float:
    """Of all triangles."""
    total, at = 0.0, coordinates.astype(np.float64)
    for a, b, c in faces:
        x, y, z = at[b, 0] - at[a, 0], at[b, 1] - at[a, 1], at[b, 2] - at[a, 2]
        u, v, w = at[c, 0] - at[a, 0], at[c, 1] - at[a, 1], at[c, 2] - at[a, 2]
        total += np.sqrt((y * w - z * v) ** 2 + (z * u - x * w) ** 2 + (x * v - y * u) ** 2)
    return total / 2


@kernel(error_model="numpy")
def diffusion_step(starts: np.ndarray, columns: np.ndarray, rows: np.ndarray, numbers: np.ndarray) -> tuple:
    """The weights, columns and starts with which each of `rows` keeps half its value and takes half from its links.

    `numbers[vertex]` is a vertex's place among the `rows`, or negative if it takes no part.
    """
    new_starts, new_columns = np.zeros(len(rows) + 1, np.int32), np.empty(len(columns) + len(rows), np.int32)
    weights, end = np.empty(len(new_columns), np.float32), 0
    for number, vertex in enumerate(rows):
        own, new_columns[end] = end, number
        end += 1
        for place in range(starts[vertex], starts[vertex + 1]):
            if numbers[columns[place]] >= 0:
                new_columns[end] = numbers[columns[place]]
                end += 1
        weights[own] = 0.5 if end > own + 1 else 1
        for place in range(own + 1, end):
            weights[place] = 0.5 / (end - own - 1)
        new_starts[number + 1] = end
    return weights[:end], new_columns[:end], new_starts


@kernel()
def within_reach(
    starts: np.ndarray, columns: np.ndarray, lengths: np.ndarray, centres: np.ndarray, numbers: np.ndarray, limit: float
) -> tuple[np.ndarray, np.ndarray]:
    """How many other vertices each centre reaches by a path no longer than `limit`, and their `numbers`.

    A vertex with a negative number can be crossed, but is not listed.
    """
    n_vertices = len(numbers)
    distances, is_queued = np.full(n_vertices, np.inf), np.zeros(n_vertices, np.bool_)
    queue, reached = np.empty(n_vertices + 1, np.int32), np.empty(n_vertices, np.int32)
    sizes, listed, n_listed = np.zeros(len(centres), np.intp), np.empty(n_vertices, np.int32), 0
    for row, centre in enumerate(centres):
        # Edges are about equally long, so a plain queue seldom visits a vertex twice, and is faster than a heap.
        distances[centre], queue[0], head, tail, n_reached = 0, centre, 0, 1, 0
        while head != tail:
            vertex, head = queue[head], head + 1 if head < n_vertices else 0
            is_queued[vertex] = False
            for place in range(starts[vertex], starts[vertex + 1]):
                other, distance = columns[place], distances[vertex] + lengths[place]
                if distance < distances[other] and distance <= limit:
                    if distances[other] == np.inf:
                        reached[n_reached] = other
                        n_reached += 1
                    distances[other] = distance
                    if not is_queued[other]:
                        is_queued[other], queue[tail], tail = True, other, tail + 1 if tail < n_vertices else 0
        if n_listed + n_reached > len(listed):
            listed = np.concatenate((listed, listed))
        distances[centre] = np.inf
        for other in reached[:n_reached]:
            distances[other], listed[n_listed] = np.inf, numbers[other]
            n_listed += numbers[other] >= 0
            sizes[row] += numbers[other] >= 0
    return sizes, listed[:n_listed]


@kernel(fastmath={"contract"}, _nrt=False)
def multiply(starts: np.ndarray, columns: np.ndarray, weights: np.ndarray, values: np.ndarray, out: np.ndarray) -> None:
    """Set `out` to the sparse matrix times `values[place, frame]`."""
    for row in range(len(out)):
        place, end = starts[row], starts[row + 1]
        # A vertex and its six neighbours are the usual row, and are summed in one sweep over the frames.
        if end - place >= 7:
            w, c = weights[place : place + 7], columns[place : place + 7]
            w0, w1, w2, w3, w4, w5, w6 = w[0], w[1], w[2], w[3], w[4], w[5], w[6]
            v0, v1, v2, v3 = values[c[0]], values[c[1]], values[c[2]], values[c[3]]
            v4, v5, v6 = values[c[4]], values[c[5]], values[c[6]]
            for at in range(out.shape[1]):
                first = w0 * v0[at] + w1 * v1[at] + w2 * v2[at] + w3 * v3[at]
                out[row, at] = first + (w4 * v4[at] + w5 * v5[at] + w6 * v6[at])
            place += 7
        else:
            out[row] = 0
        for rest in range(place, end):
            weight, source = weights[rest], values[columns[rest]]
            for at in range(out.shape[1]):
                out[row, at] += weight * source[at]


@kernel(_nrt=False)
def gather_columns(frames: np.ndarray, places: np.ndarray, out: np.ndarray) -> None:
    """Set `out[place, frame]` to `frames[frame, places[place]]`, for as many frames as there are."""
    for start in range(0, len(places), 64):
        block, rows = places[start : start + 64], out[start : start + 64]
        for frame in range(len(frames)):
            for row in range(len(block)):
                rows[row, frame] = frames[frame, np.uintp(block[row])]


@kernel(_nrt=False)
def spread_rows(values: np.ndarray, rows: np.ndarray, out: np.ndarray, first: int) -> None:
    """Set `out[frame, first + place]` to `values[rows[place], frame]`, for as many frames as `out` has."""
    for start in range(0, len(rows), 64):
        block = rows[start : start + 64]
        for frame in range(len(out)):
            target = out[frame, first + start :]
            for row in range(len(block)):
                target[row] = values[np.uintp(block[row]), frame]
