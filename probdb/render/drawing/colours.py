"""The colours that pictures share. The ALE figure needs them without the rest of Matplotlib."""

from matplotlib import colormaps
from matplotlib.colors import ListedColormap

GRADE_COLOURS = ListedColormap(["#b5e3d0", "#5bbfc4", "#2683bb", "#21338f"])
PALETTE = [colormaps["tab20"](at) for at in (*range(0, 20, 2), *range(1, 20, 2))]  # the strong ones first
RED, BLUE = "#c2402f", "#2f6fb0"
