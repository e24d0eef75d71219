"""The pipelines in Halide, unscheduled and for one size. Halide lists axes from the innermost.

An interleaved image has two axes here, and x counts the bytes of a row. With an axis for the channels,
wherever it stands, the autoschedulers' best code takes about twice as long.
"""

from collections.abc import Sequence

import halide as hl

from pipeline_comparison.pipelines import (
    BINOMIAL,
    DETAIL_GAIN,
    GAUSSIAN,
    HARRIS_K,
    HEIGHT,
    INTENSITIES,
    LUMA,
    PYRAMID_LEVELS,
    RANGE_SIGMA,
    SMALL_HEIGHT,
    SMALL_WIDTH,
    SOBEL_SCALE,
    WIDTH,
    WINDOW,
)

x, y, c = hl.Var("x"), hl.Var("y"), hl.Var("c")


def stage(value: hl.Expr, *others: hl.Var) -> hl.Func:
    func = hl.Func()
    func[(x, y, *others)] = value
    return func


def clamped(func: hl.Func, level: int = 0) -> hl.Func:
    return hl.BoundaryConditions.repeat_edge(func, [(0, -(-length >> level)) for length in (WIDTH, HEIGHT)])


def weighted(taps: Sequence[float], values: Sequence[hl.Expr]) -> hl.Expr:
    first, *rest = (hl.f32(tap) * value for tap, value in zip(taps, values, strict=True))
    return sum(rest, first)


def to_gray(image: hl.ImageParam) -> hl.Func:
    return stage(weighted(LUMA, [image[x, y, i] for i in range(3)]))


def to_bytes(value: hl.Expr) -> hl.Expr:
    return hl.u8(value + 0.5)


def blur(image: hl.ImageParam) -> hl.Func:
    padded = hl.BoundaryConditions.repeat_edge(image, [(0, 3 * WIDTH), (0, HEIGHT)])
    down = stage(weighted(GAUSSIAN, [padded[x, y + i] for i in range(-3, 4)]))
    first, last = down[x % 3, y], down[3 * (WIDTH - 1) + x % 3, y]
    row = stage(hl.select(x < 0, first, x >= 3 * WIDTH, last, hl.likely(down[x, y])))
    return stage(to_bytes(weighted(GAUSSIAN, [row[x + 3 * i, y] for i in range(-3, 4)])))


def box_sum(value: hl.Expr) -> hl.Expr:
    func = stage(value)
    down = stage(func[x, y] + func[x, y + 1] + func[x, y + 2])
    return stage(down[x, y] + down[x + 1, y] + down[x + 2, y])[x, y]


def harris(image: hl.ImageParam) -> hl.Func:
    gray = to_gray(image)
    across, down = stage(gray[x + 2, y] - gray[x, y]), stage(gray[x, y + 2] - gray[x, y])
    dx = stage(hl.f32(SOBEL_SCALE) * (across[x, y] + 2 * across[x, y + 1] + across[x, y + 2]))[x, y]
    dy = stage(hl.f32(SOBEL_SCALE) * (down[x, y] + 2 * down[x + 1, y] + down[x + 2, y]))[x, y]
    xx, yy, xy = box_sum(dx * dx), box_sum(dy * dy), box_sum(dx * dy)
    return stage(xx * yy - xy * xy - hl.f32(HARRIS_K) * (xx + yy) * (xx + yy))


def unsharp(image: hl.ImageParam) -> hl.Func:
    gray = to_gray(clamped(image))
    down = stage(weighted(GAUSSIAN, [gray[x, y + i] for i in range(-3, 4)]))
    blurred = stage(weighted(GAUSSIAN, [down[x + i, y] for i in range(-3, 4)]))
    ratio = stage((2 * gray[x, y] - blurred[x, y]) / gray[x, y])
    return stage(image[x, y, c] * ratio[x, y], c)


def bilateral(image: hl.ImageParam) -> hl.Func:
    padded = stage(hl.f32(clamped(image)[x, y]))
    total = weights = hl.f32(0)
    for (i, j), nearness in WINDOW.items():
        neighbour = padded[x + j - 2, y + i - 2]
        difference = neighbour - padded[x, y]
        weight = hl.f32(nearness) * hl.exp(hl.f32(-0.5 / RANGE_SIGMA**2) * difference * difference)
        total += weight * neighbour
        weights += weight
    return stage(to_bytes(total / weights))


def resize(image: hl.ImageParam) -> hl.Func:
    def source(index: hl.Expr, length: int, small_length: int) -> tuple[hl.Expr, hl.Expr]:
        position = (index + 0.5) * (length / small_length) - 0.5
        whole = hl.clamp(hl.i32(position), 0, length - 2)
        return whole, position - whole

    row, below = source(y, HEIGHT, SMALL_HEIGHT)
    column, right = source(x // 3, WIDTH, SMALL_WIDTH)
    down = stage(hl.lerp(hl.f32(image[x, row]), hl.f32(image[x, row + 1]), below))
    byte = 3 * column + x % 3
    return stage(to_bytes(hl.lerp(down[byte, y], down[byte + 3, y], right)))


def downsample(func: hl.Func, *others: hl.Var) -> hl.Func:
    down = stage(weighted(BINOMIAL, [func[(x, 2 * y + i, *others)] for i in range(-1, 3)]), *others)
    return stage(weighted(BINOMIAL, [down[(2 * x + i, y, *others)] for i in range(-1, 3)]), *others)


def upsample(func: hl.Func, *others: hl.Var) -> hl.Func:
    def blend(index: hl.Var, low: hl.Expr, high: hl.Expr) -> hl.Func:
        return stage(hl.lerp(low, high, 0.75 - 0.5 * (index % 2)), *others)

    across = blend(x, func[((x - 1) // 2, y, *others)], func[((x + 1) // 2, y, *others)])
    return blend(y, across[(x, (y - 1) // 2, *others)], across[(x, (y + 1) // 2, *others)])


def pyramid(func: hl.Func, *others: hl.Var) -> list[hl.Func]:
    levels = [func]
    for level in range(1, PYRAMID_LEVELS):
        levels.append(clamped(downsample(levels[-1], *others), level))
    return levels


def at_intensity(planes: hl.Func, gray: hl.Func) -> hl.Expr:
    position = gray[x, y] * (INTENSITIES - 1)
    index = hl.clamp(hl.i32(position), 0, INTENSITIES - 2)
    return hl.lerp(planes[x, y, index], planes[x, y, index + 1], position - index)


def local_laplacian(image: hl.ImageParam) -> hl.Func:
    gray = to_gray(clamped(image))
    distance = gray[x, y] - c * hl.f32(1 / (INTENSITIES - 1))
    bell = hl.exp(-0.5 * (INTENSITIES - 1) ** 2 * distance * distance)
    remapped = pyramid(stage(gray[x, y] + DETAIL_GAIN * distance * bell, c), c)
    grays = pyramid(gray)
    result = stage(at_intensity(remapped[-1], grays[-1]))
    for level in reversed(range(PYRAMID_LEVELS - 1)):
        laplacian = stage(remapped[level][x, y, c] - upsample(remapped[level + 1], c)[x, y, c], c)
        result = stage(upsample(clamped(result, level + 1))[x, y] + at_intensity(laplacian, grays[level]))
    ratio = stage(result[x, y] / gray[x, y])
    return stage(hl.clamp(image[x, y, c] * ratio[x, y], 0.0, 1.0), c)
