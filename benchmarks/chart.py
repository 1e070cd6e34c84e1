"""The README's bar chart."""

from __future__ import annotations

from html import escape

from benchmarks import cold, loops, warm
from benchmarks.rounds import Comparison

# A label, and the comparison and contender behind it.
_BARS = [
    ("claude-p 0.1.4", cold.TITLE, "claude-p"),
    ("claude-tmux, cold", cold.TITLE, "claude-tmux"),
    ("claude -p", cold.TITLE, "`claude -p`"),
    ("--warm, new conversation", warm.NEW, warm.OURS),
    ("--warm --resume", warm.RESUMED, warm.OURS),
    ("--warm, a developer's set-up", loops.TYPICAL, warm.OURS),
]
_LABELS, _LONGEST, _ROW, _TOP = 270, 340, 30, 44


def draw(comparisons: list[Comparison]) -> str:
    by_title = {comparison.title: comparison for comparison in comparisons}
    bars = [
        (label, by_title[title].ratio(name), by_title[title].wall(name))
        for label, title, name in _BARS
        if title in by_title and name in by_title[title].samples
    ]
    scale, height = _LONGEST / max(ratio for _, ratio, _ in bars), _TOP + _ROW * len(bars) + 8
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="750" height="{height}" '
        'font-family="sans-serif" font-size="14" fill="#1f2328">',
        '<rect width="100%" height="100%" rx="6" fill="#fff"/>',
        '<text x="12" y="26" font-weight="bold">'
        "Time for one call, as a ratio to the same call to claude -p (shorter is faster)</text>",
    ]
    for row, (label, ratio, wall) in enumerate(bars):
        y, width = _TOP + row * _ROW, ratio * scale
        colour = "#1a7f37" if label.startswith("--warm") else "#8c959f"
        parts += [
            f'<text x="{_LABELS - 10}" y="{y + 15}" text-anchor="end">{escape(label)}</text>',
            f'<rect x="{_LABELS}" y="{y}" width="{width:.0f}" height="20" fill="{colour}"/>',
            f'<text x="{_LABELS + width + 8:.0f}" y="{y + 15}">'
            f"{ratio:.2f} ({wall * 1000:.0f} ms)</text>",
        ]
    return "\n".join([*parts, "</svg>\n"])
