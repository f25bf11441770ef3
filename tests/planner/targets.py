"""The targets that tests compare."""

from probdb.planner.target import SQL_ONLY, Target

# By when they use kernels and matrices: however small the data, where the sizes call for them, or never.
TARGETS = {"always": Target(eager=True), "auto": Target(), "never": SQL_ONLY}
