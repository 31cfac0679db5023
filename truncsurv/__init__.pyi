from . import lf as lf
from .distribution.distribution import Distribution as Distribution
from .distribution.efron_petrosian import efron_petrosian as efron_petrosian
from .distribution.product_limit import kaplan_meier as kaplan_meier
from .distribution.product_limit import lynden_bell as lynden_bell
from .errors import ConvergenceError as ConvergenceError
from .errors import IdentifiabilityError as IdentifiabilityError
from .errors import InputError as InputError
from .errors import TruncsurvError as TruncsurvError
from .errors import TruncsurvWarning as TruncsurvWarning
from .inference.evolution import fit_evolution as fit_evolution
from .inference.independence import efron_petrosian_tau as efron_petrosian_tau
from .io.reader import read as read
from .io.writer import write as write
from .regression.tobit import tobit as tobit
from .results.estimate import Estimate as Estimate
from .sample.sample import Sample as Sample
from .survey.catalog import Catalog as Catalog
from .survey.survey import Survey as Survey

__version__: str
from .distribution.npmle import npmle as npmle
from .distribution.turnbull import turnbull as turnbull
from .inference.compare import compare as compare
from .inference.kendall import kendall_tau as kendall_tau
from .inference.partial_kendall import partial_kendall_tau as partial_kendall_tau
from .inference.spearman import spearman_rho as spearman_rho
