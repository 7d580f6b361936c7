"""The Python API. `carve` itself hands these names out, when one is first used."""

from carve.api import calls
from carve.api.running import Interrupted as Interrupted
from carve.api.running import awaitable, blocking
from carve.commands.bisect.job import BisectResult as BisectResult
from carve.commands.bundle.job import BundleResult as BundleResult
from carve.commands.minimize.result import MinimizeResult as MinimizeResult
from carve.commands.progress import Progress as Progress
from carve.commands.reduce.check import CheckResult as CheckResult
from carve.commands.reduce.result import ReduceResult as ReduceResult
from carve.commands.trials.compare import CompareResult as CompareResult
from carve.commands.trials.inspect import InspectResult as InspectResult
from carve.commands.trials.run import RunResult as RunResult
from carve.commands.trials.verify import VerifyResult as VerifyResult
from carve.errors import CarveError as CarveError
from carve.errors import NoFailure as NoFailure

check, check_async = blocking(calls.check), awaitable(calls.check)
reduce, reduce_async = blocking(calls.reduce), awaitable(calls.reduce)
minimize, minimize_async = blocking(calls.minimize), awaitable(calls.minimize)
run, run_async = blocking(calls.run), awaitable(calls.run)
compare, compare_async = blocking(calls.compare), awaitable(calls.compare)
verify, verify_async = blocking(calls.verify), awaitable(calls.verify)
bisect, bisect_async = blocking(calls.bisect), awaitable(calls.bisect)
bundle, bundle_async = blocking(calls.bundle), awaitable(calls.bundle)
inspect, inspect_async = blocking(calls.inspect), awaitable(calls.inspect)
