from django.db import models


class Customer(models.Model):
    email = models.EmailField(unique=True)


class Invoice(models.Model):
    customer = models.ForeignKey(Customer, models.CASCADE)
    day = models.DateField()
