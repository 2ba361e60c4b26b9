"""A shop that bills each customer monthly, in the customer's own zone. In this folder:

python manage.py migrate
python manage.py kalends worker
python manage.py runserver
python manage.py test
"""

import os
import sys

from django.core.management import execute_from_command_line

if __name__ == "__main__":
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "shop.settings")
    execute_from_command_line(sys.argv)
