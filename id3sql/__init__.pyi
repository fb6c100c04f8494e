from . import aio as aio
from .errors import DatabaseError as DatabaseError
from .errors import Id3sqlError as Id3sqlError
from .errors import RefusedError as RefusedError
from .errors import UnseenValueError as UnseenValueError
from .errors import UsageError as UsageError
from .evaluation.metrics import Evaluation as Evaluation
from .report.formats import render as render
from .report.summary import TrainingPlan as TrainingPlan
from .store import Store as Store
from .table import Table as Table
from .tree import Explanation as Explanation
from .tree import Key as Key
from .tree import Prediction as Prediction
from .tree import Relation as Relation
from .tree import Settings as Settings
from .tree import Tree as Tree
from .workflows import models as models
from .workflows import schedules as schedules
from .workflows.evaluating import drift as drift
from .workflows.evaluating import evaluate as evaluate
from .workflows.exporting import to_sql as to_sql
from .workflows.importing import import_file as import_file
from .workflows.scoring import score as score
from .workflows.training import plan_training as plan_training
from .workflows.training import train as train

__version__: str
