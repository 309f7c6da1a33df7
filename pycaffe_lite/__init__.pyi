# The public interface. `__init__.py` reads this file, and imports each name on first use.
from .errors import (
    CaffeError as CaffeError,
    DataError as DataError,
    DefinitionError as DefinitionError,
    DivergenceError as DivergenceError,
    OutputError as OutputError,
    WeightsError as WeightsError,
    WorkerError as WorkerError,
)
from .export.exporter import ExportResult as ExportResult, export_model as export_model
from .export.module import CaffeModule as CaffeModule
from .export.module_loading import load_module as load_module
from .formats.caffe_pb2 import TEST as TEST, TRAIN as TRAIN
from .formats.weight_files import read_weights as read_weights
from .layer_types.custom_layer import CustomLayer as CustomLayer
from .legacy import dnn as dnn
from .legacy.host_process import install_as_caffe as install_as_caffe
from .log_tools.diagnosis import diagnose as diagnose
from .log_tools.logdiff import logdiff as logdiff
from .log_tools.parsing.reader import read_log as read_log, read_runs as read_runs
from .log_tools.reports.plots import plot_log as plot_log
from .log_tools.reports.tables import parse_log as parse_log
from .pycaffe import io as io, proto as proto
from .pycaffe.classifier import Classifier as Classifier
from .pycaffe.detector import Detector as Detector
from .pycaffe.engine_calls import layer_type_list as layer_type_list
from .pycaffe.layer import Layer as Layer
from .pycaffe.net import Net as Net
from .pycaffe.net_spec import (
    NetSpec as NetSpec,
    layers as layers,
    params as params,
    to_proto as to_proto,
)
from .pycaffe.process_settings import (
    NCCL as NCCL,
    Timer as Timer,
    has_nccl as has_nccl,
    init_log as init_log,
    log as log,
    set_device as set_device,
    set_mode_cpu as set_mode_cpu,
    set_mode_gpu as set_mode_gpu,
    set_multiprocess as set_multiprocess,
    set_random_seed as set_random_seed,
    set_solver_count as set_solver_count,
    set_solver_rank as set_solver_rank,
    solver_count as solver_count,
    solver_rank as solver_rank,
)
from .pycaffe.solver import (
    AdaDeltaSolver as AdaDeltaSolver,
    AdaGradSolver as AdaGradSolver,
    AdamSolver as AdamSolver,
    NesterovSolver as NesterovSolver,
    RMSPropSolver as RMSPropSolver,
    SGDSolver as SGDSolver,
    get_solver as get_solver,
)
from .version import __version__ as __version__
from .workflows.check import CheckReport as CheckReport, check as check
from .workflows.crossval.fold_loop import cross_validate as cross_validate
from .workflows.evaluation import evaluate as evaluate
from .workflows.prediction.evaluate import (
    evaluate_pairs as evaluate_pairs,
    evaluate_records as evaluate_records,
)
from .workflows.prediction.finetune import FinetuneResult as FinetuneResult, finetune as finetune
from .workflows.prediction.predict import PredictResult as PredictResult, predict as predict
from .workflows.prediction.results import Prediction as Prediction
from .workflows.project_export import export_project as export_project
from .workflows.recovery.recover import Recovery as Recovery, recover as recover
from .workflows.replay import replay as replay
from .workflows.survey.contents import SurveyItem as SurveyItem
from .workflows.survey.result import Survey as Survey, survey as survey
from .workflows.survey.steps import SurveyStep as SurveyStep
from .workflows.training import TrainingResult as TrainingResult, train as train
