"""The ratios to the best peer as an SVG bar chart, on a logarithmic axis."""

from math import log2

LEFT, PER_DOUBLING, ROW = 200, 56, 26
TICKS = (0.125, 0.25, 0.5, 1, 2, 4, 8, 16, 32)


def x_of(ratio):
    return LEFT + PER_DOUBLING * (log2(ratio) - log2(TICKS[0]))


def draw(ratios):
    bottom = 40 + ROW * len(ratios)
    parts = [
        '<rect width="100%" height="100%" fill="white"/>',
        '<text x="12" y="22" font-weight="bold">Times better than the best peer</text>',
    ]
    for tick in TICKS:
        x, shade = x_of(tick), "#444" if tick == 1 else "#e4e4e4"
        parts.append(f'<path d="M{x} 34V{bottom}" stroke="{shade}"/>')
        parts.append(f'<text x="{x}" y="{bottom + 16}" text-anchor="middle">{tick:g}</text>')
    for index, (label, peer, ratio) in enumerate(ratios):
        y, (start, end) = 40 + ROW * index, sorted([x_of(1), x_of(ratio)])
        colour = "#2a6f97" if ratio >= 1 else "#c1553b"
        parts += [
            f'<text x="12" y="{y + 14}">{label}</text>',
            f'<path d="M{start:.0f} {y + 9}H{end:.0f}" stroke-width="18" stroke="{colour}"/>',
            f'<text x="{end + 6:.0f}" y="{y + 14}">{ratio:.1f} ({peer})</text>',
        ]
    size = f'width="800" height="{bottom + 28}"'
    style = 'font-family="sans-serif" font-size="13" fill="#222"'
    body = "\n".join(parts)
    return f'<svg xmlns="http://www.w3.org/2000/svg" {size} {style}>\n{body}\n</svg>\n'
