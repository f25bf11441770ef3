"""The works that a report's methods may cite: how each is cited, and its entry in the list."""

REFERENCES = {
    "Acar": (
        "Acar et al., 2018",
        "Acar, F., Seurinck, R., Eickhoff, S. B., & Moerkerke, B. (2018). Assessing robustness against "
        "potential publication bias in Activation Likelihood Estimation (ALE) meta-analyses for fMRI. "
        "PLoS ONE, 13, e0208177.",
    ),
    "Benjamini": (
        "Benjamini & Hochberg, 1995",
        "Benjamini, Y., & Hochberg, Y. (1995). Controlling the false discovery rate: a practical and "
        "powerful approach to multiple testing. Journal of the Royal Statistical Society B, 57, 289–300.",
    ),
    "Brett": (
        "Brett et al., 2002",
        "Brett, M., Johnsrude, I. S., & Owen, A. M. (2002). The problem of functional localization in the "
        "human brain. Nature Reviews Neuroscience, 3, 243–249.",
    ),
    "Eickhoff 2009": (
        "Eickhoff et al., 2009",
        "Eickhoff, S. B., Laird, A. R., Grefkes, C., Wang, L. E., Zilles, K., & Fox, P. T. (2009). "
        "Coordinate-based activation likelihood estimation meta-analysis of neuroimaging data: a "
        "random-effects approach based on empirical estimates of spatial uncertainty. Human Brain Mapping, "
        "30, 2907–2926.",
    ),
    "Eickhoff 2012": (
        "Eickhoff et al., 2012",
        "Eickhoff, S. B., Bzdok, D., Laird, A. R., Kurth, F., & Fox, P. T. (2012). Activation likelihood "
        "estimation meta-analysis revisited. NeuroImage, 59, 2349–2361.",
    ),
    "Fonov": (
        "Fonov et al., 2011",
        "Fonov, V., Evans, A. C., Botteron, K., Almli, C. R., McKinstry, R. C., & Collins, D. L. (2011). "
        "Unbiased average age-appropriate atlases for pediatric studies. NeuroImage, 54, 313–327.",
    ),
    "Frahm": (
        "Frahm et al., JALE",
        "Frahm, L., et al. JALE, a Python package for ALE meta-analyses. github.com/juaml/JALE.",
    ),
    "Lancaster": (
        "Lancaster et al., 2007",
        "Lancaster, J. L., Tordesillas-Gutiérrez, D., Martinez, M., et al. (2007). Bias between MNI and "
        "Talairach coordinates analyzed using the ICBM-152 brain template. Human Brain Mapping, 28, "
        "1194–1205.",
    ),
    "Langner": (
        "Langner et al., 2014",
        "Langner, R., Rottschy, C., Laird, A. R., Fox, P. T., & Eickhoff, S. B. (2014). Meta-analytic "
        "connectivity modeling revisited: controlling for activation base rates. NeuroImage, 99, 559–570.",
    ),
    "Nichols": (
        "Nichols et al., 2005",
        "Nichols, T., Brett, M., Andersson, J., Wager, T., & Poline, J.-B. (2005). Valid conjunction "
        "inference with the minimum statistic. NeuroImage, 25, 653–660.",
    ),
    "Sellke": (
        "Sellke et al., 2001",
        "Sellke, T., Bayarri, M. J., & Berger, J. O. (2001). Calibration of p values for testing precise "
        "null hypotheses. The American Statistician, 55, 62–71.",
    ),
    "Turkeltaub": (
        "Turkeltaub et al., 2012",
        "Turkeltaub, P. E., Eickhoff, S. B., Laird, A. R., Fox, M., Wiener, M., & Fox, P. (2012). Minimizing "
        "within-experiment and within-group effects in activation likelihood estimation meta-analyses. Human "
        "Brain Mapping, 33, 1–13.",
    ),
    "Wager": (
        "Wager et al., 2007",
        "Wager, T. D., Lindquist, M., & Kaplan, L. (2007). Meta-analysis of functional neuroimaging data: "
        "current and future directions. Social Cognitive and Affective Neuroscience, 2, 150–158.",
    ),
}
