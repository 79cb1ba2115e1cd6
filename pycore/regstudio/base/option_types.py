"""The types of the public functions' `**options`. At run time each is a plain dict.

Type checkers and editors read the TypedDicts in option_types.pyi, which `make docs` generates.
"""

ReadOptions = TrainOptions = CompareOptions = PredictOptions = CalibrateOptions = dict
MonitorOptions = DescribeOptions = SubmitOptions = DecideOptions = dict
