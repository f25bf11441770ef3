"""From files, sheets and databases to the experiments, groups and covariates of a run."""
