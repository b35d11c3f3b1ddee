"""A report for people: one HTML page that works offline, and each of its figures."""

from shockjax.page.reports import PARTS, Report, report

__all__ = ["PARTS", "Report", "report"]
