"""Timing of scikit-learn estimators, without curves or intervals. Runs on stock Pyodide."""

import warnings

import numpy as np
from sklearn import ensemble, gaussian_process, linear_model, neighbors, neural_network, svm, tree
from timing import time_call

warnings.simplefilter("ignore")
TREE_PARAMETERS = {"min_samples_leaf": 5, "random_state": 1}


def create_estimator(model, epochs):
    """Return the scikit-learn estimator that is most similar to the family `model`."""
    kernel = gaussian_process.kernels.RBF() + gaussian_process.kernels.WhiteKernel(0.01)
    return {
        "linear": linear_model.LinearRegression(),
        "ridge": linear_model.Ridge(),
        "elastic_net": linear_model.ElasticNet(alpha=0.01, max_iter=500),
        "huber": linear_model.HuberRegressor(epsilon=1.345, max_iter=80),
        "quantile": linear_model.QuantileRegressor(alpha=0),
        "glm": linear_model.TweedieRegressor(power=0, alpha=0),
        "tree": tree.DecisionTreeRegressor(max_depth=8, **TREE_PARAMETERS),
        "forest": ensemble.RandomForestRegressor(
            40, max_depth=8, max_samples=0.8, max_features="sqrt", **TREE_PARAMETERS
        ),
        "boosting": ensemble.GradientBoostingRegressor(
            n_estimators=80, learning_rate=0.05, subsample=0.8, **TREE_PARAMETERS
        ),
        "adaboost": ensemble.AdaBoostRegressor(random_state=1),
        "knn": neighbors.KNeighborsRegressor(7, weights="distance"),
        "svm": svm.SVR(C=3),
        "gp": gaussian_process.GaussianProcessRegressor(kernel),
        "network": neural_network.MLPRegressor(
            hidden_layer_sizes=(64, 32), batch_size=32, max_iter=epochs, random_state=1
        ),
    }[model]


def measure_model(file_name, model, epochs):
    """Return the milliseconds of the fit, on a standardised target, and of the prediction."""
    data = dict(np.load(file_name))
    x, y = data["x"], (data["y"] - data["y"].mean()) / data["y"].std()
    estimator, fit_ms = time_call(lambda: create_estimator(model, epochs).fit(x, y))
    return {"fit": fit_ms, "predict": time_call(lambda: estimator.predict(data["test_x"]))[1]}
