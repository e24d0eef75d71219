"""All the programs."""

from program_comparison import dynamics, grids, images, signals, statistics

PROGRAMS = {
    each.name: each for topic in (grids, dynamics, images, signals, statistics) for each in topic.PROGRAMS
}
