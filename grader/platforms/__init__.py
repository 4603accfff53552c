"""The course platforms that work comes from and marks go to. To add one, write its module and list it here."""

from grader.platforms import blackboard, canvas, gradescope, moodle, nbgrader

# A key is the value of `--format`, and the field of `Identity` for a platform that has ids of its own.
PLATFORMS = {
    "canvas": canvas.PLATFORM,
    "moodle": moodle.PLATFORM,
    "blackboard": blackboard.PLATFORM,
    "nbgrader": nbgrader.PLATFORM,
    "gradescope": gradescope.PLATFORM,
}
GRADEBOOK_FILES = {key: platform.gradebook_file for key, platform in PLATFORMS.items() if platform.gradebook_file}
DATABASES = {key: platform.database for key, platform in PLATFORMS.items() if platform.database}
AUTOGRADERS = {key: platform.autograder for key, platform in PLATFORMS.items() if platform.autograder}
