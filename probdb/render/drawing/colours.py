"""The colours that pictures share. The ALE figure needs them without the rest of Matplotlib."""

from matplotlib.colors import ListedColormap

GRADE_COLOURS = ListedColormap(["#b5e3d0", "#5bbfc4", "#2683bb", "#21338f"])
RED, BLUE = "#c2402f", "#2f6fb0"
