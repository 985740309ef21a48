"""The works that the methods text can cite. It lists only those that it does."""

REFERENCES = {
    "Allefeld et al., 2016": (
        "Allefeld, C., Görgen, K., & Haynes, J.-D. (2016). Valid population inference for information-based imaging: "
        "From the second-level t-test to prevalence inference. NeuroImage, 141, 378–392. "
        "https://doi.org/10.1016/j.neuroimage.2016.07.040"
    ),
    "Anderson & Rubin, 1949": (
        "Anderson, T. W., & Rubin, H. (1949). Estimation of the parameters of a single equation in a complete system "
        "of stochastic equations. The Annals of Mathematical Statistics, 20(1), 46–63. "
        "https://doi.org/10.1214/aoms/1177730090"
    ),
    "Baeck et al., 2013": (
        "Baeck, A., Wagemans, J., & Op de Beeck, H. P. (2013). The distributed representation of random and meaningful "
        "object pairs in human occipitotemporal cortex: The weighted average as a general rule. NeuroImage, 70, 37–47. "
        "https://doi.org/10.1016/j.neuroimage.2012.12.023"
    ),
    "Bell & McCaffrey, 2002": (
        "Bell, R. M., & McCaffrey, D. F. (2002). Bias reduction in standard errors for linear regression with "
        "multi-stage samples. Survey Methodology, 28(2), 169–181."
    ),
    "Box, 1954": (
        "Box, G. E. P. (1954). Some theorems on quadratic forms applied in the study of analysis of variance problems, "
        "I. Effect of inequality of variance in the one-way classification. The Annals of Mathematical Statistics, "
        "25(2), 290–302. https://doi.org/10.1214/aoms/1177728786"
    ),
    "Chang & Lin, 2011": (
        "Chang, C.-C., & Lin, C.-J. (2011). LIBSVM: A library for support vector machines. ACM Transactions on "
        "Intelligent Systems and Technology, 2(3), 27. https://doi.org/10.1145/1961189.1961199"
    ),
    "Doostani et al., 2023": (
        "Doostani, N., Hossein-Zadeh, G.-A., & Vaziri-Pashkam, M. (2023). The normalization model predicts responses "
        "in the human visual cortex during object-based attention. eLife, 12, e75726. "
        "https://doi.org/10.7554/eLife.75726"
    ),
    "Friston et al., 1998": (
        "Friston, K. J., Fletcher, P., Josephs, O., Holmes, A., Rugg, M. D., & Turner, R. (1998). Event-related fMRI: "
        "Characterizing differential responses. NeuroImage, 7(1), 30–40. https://doi.org/10.1006/nimg.1997.0306"
    ),
    "Holm, 1979": (
        "Holm, S. (1979). A simple sequentially rejective multiple test procedure. Scandinavian Journal of Statistics, "
        "6(2), 65–70."
    ),
    "Kliger & Yovel, 2020": (
        "Kliger, L., & Yovel, G. (2020). The functional organization of high-level visual cortex determines the "
        "representation of complex visual stimuli. Journal of Neuroscience, 40(39), 7545–7558."
    ),
    "Haxby et al., 2001": (
        "Haxby, J. V., Gobbini, M. I., Furey, M. L., Ishai, A., Schouten, J. L., & Pietrini, P. (2001). Distributed "
        "and overlapping representations of faces and objects in ventral temporal cortex. Science, 293(5539), "
        "2425–2430. https://doi.org/10.1126/science.1063736"
    ),
    "Kriegeskorte et al., 2006": (
        "Kriegeskorte, N., Goebel, R., & Bandettini, P. (2006). Information-based functional brain mapping. "
        "Proceedings of the National Academy of Sciences, 103(10), 3863–3868. https://doi.org/10.1073/pnas.0600244103"
    ),
    "Ledoit & Wolf, 2004": (
        "Ledoit, O., & Wolf, M. (2004). A well-conditioned estimator for large-dimensional covariance matrices. "
        "Journal of Multivariate Analysis, 88(2), 365–411. https://doi.org/10.1016/S0047-259X(03)00096-4"
    ),
    "MacEvoy & Epstein, 2009": (
        "MacEvoy, S. P., & Epstein, R. A. (2009). Decoding the representation of multiple simultaneous objects in "
        "human occipitotemporal cortex. Current Biology, 19(11), 943–947. https://doi.org/10.1016/j.cub.2009.04.020"
    ),
    "Nichols & Holmes, 2002": (
        "Nichols, T. E., & Holmes, A. P. (2002). Nonparametric permutation tests for functional neuroimaging: A primer "
        "with examples. Human Brain Mapping, 15(1), 1–25. https://doi.org/10.1002/hbm.1058"
    ),
    "Nili et al., 2014": (
        "Nili, H., Wingfield, C., Walther, A., Su, L., Marslen-Wilson, W., & Kriegeskorte, N. (2014). A toolbox for "
        "representational similarity analysis. PLoS Computational Biology, 10(4), e1003553. "
        "https://doi.org/10.1371/journal.pcbi.1003553"
    ),
    "Power et al., 2012": (
        "Power, J. D., Barnes, K. A., Snyder, A. Z., Schlaggar, B. L., & Petersen, S. E. (2012). Spurious but "
        "systematic correlations in functional connectivity MRI networks arise from subject motion. NeuroImage, 59(3), "
        "2142–2154. https://doi.org/10.1016/j.neuroimage.2011.10.018"
    ),
    "Ross et al., 2014": (
        "Ross, D. A., Deroche, M., & Palmeri, T. J. (2014). Not just the norm: Exemplar-based models also predict face "
        "aftereffects. Psychonomic Bulletin & Review, 21(1), 47–70. https://doi.org/10.3758/s13423-013-0449-5"
    ),
    "Smith & Nichols, 2009": (
        "Smith, S. M., & Nichols, T. E. (2009). Threshold-free cluster enhancement: Addressing problems of smoothing, "
        "threshold dependence and localisation in cluster inference. NeuroImage, 44(1), 83–98. "
        "https://doi.org/10.1016/j.neuroimage.2008.03.061"
    ),
    "Walther et al., 2016": (
        "Walther, A., Nili, H., Ejaz, N., Alink, A., Kriegeskorte, N., & Diedrichsen, J. (2016). Reliability of "
        "dissimilarity measures for multi-voxel pattern analysis. NeuroImage, 137, 188–200. "
        "https://doi.org/10.1016/j.neuroimage.2015.12.012"
    ),
    "Worsley et al., 2002": (
        "Worsley, K. J., Liao, C. H., Aston, J., Petre, V., Duncan, G. H., Morales, F., & Evans, A. C. (2002). A "
        "general statistical analysis for fMRI data. NeuroImage, 15(1), 1–15. https://doi.org/10.1006/nimg.2001.0933"
    ),
}


class Citations:
    def __init__(self) -> None:
        self._cited: dict[str, str] = {}

    def __call__(self, *works: str) -> str:
        self._cited |= {work: REFERENCES[work] for work in works}
        return "; ".join(works)

    def references(self) -> list[str]:
        return sorted(self._cited.values())
