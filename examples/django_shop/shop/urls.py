from datetime import timedelta

from django.db import transaction
from django.http import JsonResponse
from django.urls import path
from django.views.decorators.http import require_POST

from kalends import EverySlot, InvalidInput, Monthly, Schedule
from kalends.contrib.django import app
from shop.models import Customer
from shop.tasks import bill, welcome


@require_POST
def sign_up(request):
    try:
        # The customer, the run and the schedule are all stored, or none is.
        with transaction.atomic():
            customer = Customer.objects.create(email=request.POST["email"])
            app.runs.add(welcome.bind(customer=customer.pk), at=timedelta(days=3))
            billing = Schedule(
                f"bill:{customer.pk}",
                bill.bind(customer=customer.pk),
                Monthly(-1, "23:00"),
                zone=request.POST["zone"],
                misfire=EverySlot(),
            )
            first_bill = app.schedules.put(billing).next_at
    except InvalidInput as error:
        return JsonResponse({"error": str(error)}, status=400)
    return JsonResponse({"first_bill": first_bill}, status=201)


urlpatterns = [path("sign-up", sign_up)]
