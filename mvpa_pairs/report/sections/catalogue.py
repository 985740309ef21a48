"""The section of the report that belongs to each analysis."""

from importlib import import_module

from mvpa_pairs.io.results.folder import Results
from mvpa_pairs.report.sections.parts import ReportSection
from mvpa_pairs.study.analyses.catalogue import ANALYSES, ANALYSIS_NAMES


def sections_that_ran(results: Results) -> list[ReportSection]:
    """Those of the analyses that left rows in a table."""
    return [
        import_module(f"mvpa_pairs.report.sections.{name}").SECTION
        for name, analysis in zip(ANALYSIS_NAMES, ANALYSES, strict=True)
        if any(len(results[table]) for table in (*analysis.subject_tables, *analysis.group_tables))
    ]
