"""What a provider examines before and after a fit: a plan, and a comparison."""

lazy from ._comparison import compare_release
lazy from ._planning import ReleasePlan, plan_release
lazy from ._result import ReleaseComparison

__all__ = ["ReleaseComparison", "ReleasePlan", "compare_release", "plan_release"]
