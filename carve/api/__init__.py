"""The Python API. `carve` itself hands these names out, when one is first used."""

from carve.api.calls import functions
from carve.api.running import Interrupted as Interrupted
from carve.commands.bisect import job as bisecting
from carve.commands.bisect.result import BisectResult as BisectResult
from carve.commands.bundle import job as bundling
from carve.commands.bundle.job import BundleResult as BundleResult
from carve.commands.minimize import job as minimizing
from carve.commands.minimize.result import MinimizeResult as MinimizeResult
from carve.commands.progress import Progress as Progress
from carve.commands.reduce import check as checking
from carve.commands.reduce import job as reducing
from carve.commands.reduce.check import CheckResult as CheckResult
from carve.commands.reduce.result import ReduceResult as ReduceResult
from carve.commands.trials import compare as comparing
from carve.commands.trials import inspect as inspecting
from carve.commands.trials import run as repeating
from carve.commands.trials import verify as verifying
from carve.commands.trials.compare import CompareResult as CompareResult
from carve.commands.trials.inspect import InspectResult as InspectResult
from carve.commands.trials.run import RunResult as RunResult
from carve.commands.trials.verify import VerifyResult as VerifyResult
from carve.errors import CarveError as CarveError
from carve.errors import NoFailure as NoFailure
from carve.options import requests as asked

check, check_async = functions(asked.CheckRequest, checking.check)
reduce, reduce_async = functions(asked.ReduceRequest, reducing.reduce)
run, run_async = functions(asked.RunRequest, repeating.run)
compare, compare_async = functions(asked.CompareRequest, comparing.compare)
verify, verify_async = functions(asked.VerifyRequest, verifying.verify)
bisect, bisect_async = functions(asked.BisectRequest, bisecting.bisect)
minimize, minimize_async = functions(asked.MinimizeRequest, minimizing.minimize)
bundle, bundle_async = functions(asked.BundleRequest, bundling.bundle)
inspect, inspect_async = functions(asked.InspectRequest, inspecting.inspect)
