from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    operations = (
        migrations.CreateModel(
            name="ReturnValue",
            fields=[
                ("run_id", models.BigIntegerField(primary_key=True, serialize=False)),
                ("value", models.JSONField()),
                ("stored_at", models.DateTimeField(db_index=True)),
            ],
        ),
    )
